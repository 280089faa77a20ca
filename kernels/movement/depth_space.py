"""Operators that trade an image's channels for blocks of pixels."""

from dataclasses import dataclass
from enum import StrEnum

from luci_interp.core import Kernel, Trait, check
from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.common.operands import check_rank, resize_as_copy


class BlockOrder(StrEnum):
    """How the deep tensor's channel axis splits. Circle and TFLite know only DCR."""

    DCR = "DCR"  # [block row, block column, channel]
    CRD = "CRD"  # [channel, block row, block column]


@dataclass(frozen=True)
class DepthToSpaceParams:
    block_size: int
    layout: Layout = Layout.CHANNELS_LAST
    mode: BlockOrder = BlockOrder.DCR


class _BlockShuffle(Kernel[DepthToSpaceParams]):
    traits = Trait.MOVES

    def check_image(self) -> tuple[int, int, int, int]:
        """The input's batch size, channels, height and width."""
        x = self.inputs[0]
        check_rank(x, 4)
        check(self.params.block_size > 0, f"block size {self.params.block_size} is not positive")
        check(self.params.mode in tuple(BlockOrder), f"mode {self.params.mode} is not DCR or CRD")
        batch, channels, (height, width) = self.params.layout.split_shape(x.shape)
        return batch, channels, height, width

    def resize_output(self, batch: int, channels: int, height: int, width: int) -> None:
        shape = self.params.layout.join_shape(batch, channels, (height, width))
        resize_as_copy(self, self.inputs[0], shape)


class DepthToSpace(_BlockShuffle):
    """Spread channels over blocks of pixels: with blocks of 2, NHWC [1,1,1,4] gives [1,2,2,1]."""

    def configure(self) -> None:
        batch, channels, height, width = self.check_image()
        block = self.params.block_size
        check(channels % block**2 == 0, f"{channels} channels do not fill {block}x{block} blocks")
        self.resize_output(batch, channels // block**2, height * block, width * block)

    def execute(self) -> None:
        block, layout = self.params.block_size, self.params.layout
        x = layout.to_channels_first(self.inputs[0].data)
        batch, depth, height, width = x.shape
        channels = depth // block**2
        if self.params.mode == BlockOrder.DCR:
            y = x.reshape(batch, block, block, channels, height, width).transpose(0, 3, 4, 1, 5, 2)
        else:
            y = x.reshape(batch, channels, block, block, height, width).transpose(0, 1, 4, 2, 5, 3)
        y = y.reshape(batch, channels, height * block, width * block)
        self.output.write(layout.from_channels_first(y))


class SpaceToDepth(_BlockShuffle):
    """The inverse of `DepthToSpace`."""

    def configure(self) -> None:
        batch, channels, height, width = self.check_image()
        block = self.params.block_size
        check(
            height % block == 0 and width % block == 0,
            f"an image of {height}x{width} does not split into {block}x{block} blocks",
        )
        self.resize_output(batch, channels * block**2, height // block, width // block)

    def execute(self) -> None:
        block, layout = self.params.block_size, self.params.layout
        x = layout.to_channels_first(self.inputs[0].data)
        batch, depth, (height, width) = layout.split_shape(self.output.shape)
        blocks = x.reshape(batch, x.shape[1], height, block, width, block)
        order = (0, 3, 5, 1, 2, 4) if self.params.mode == BlockOrder.DCR else (0, 1, 3, 5, 2, 4)
        y = blocks.transpose(order).reshape(batch, depth, height, width)
        self.output.write(layout.from_channels_first(y))
