from luci_interp.kernels.image.suppression import PaddedNonMaxSuppression
from luci_interp.loaders.circle.registry import maps_plainly

maps_plainly(
    {
        "NON_MAX_SUPPRESSION_V4": PaddedNonMaxSuppression,
        "NON_MAX_SUPPRESSION_V5": PaddedNonMaxSuppression,
    }
)
