from luci_interp.kernels.movement.broadcast import BroadcastTo, Tile
from luci_interp.loaders.circle.registry import maps_plainly

maps_plainly({"BROADCAST_TO": BroadcastTo, "TILE": Tile})
