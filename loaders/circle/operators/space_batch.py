from luci_interp.kernels.movement.space_batch import BatchToSpaceND, SpaceToBatchND
from luci_interp.loaders.circle.registry import maps_plainly

maps_plainly({"SPACE_TO_BATCH_ND": SpaceToBatchND, "BATCH_TO_SPACE_ND": BatchToSpaceND})
