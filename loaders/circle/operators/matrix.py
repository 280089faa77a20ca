from luci_interp.kernels.movement.matrix import MatrixDiag, MatrixSetDiag
from luci_interp.loaders.circle.registry import maps_plainly

maps_plainly({"MATRIX_DIAG": MatrixDiag, "MATRIX_SET_DIAG": MatrixSetDiag})
