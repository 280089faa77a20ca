"""One small decoder in the forms that exporters give it, and the faults that they make."""

import numpy as np

from tests.support.pairs import graph, weights

VOCABULARY, HEADS, GROUPS, SIZE, LAYERS, POSITIONS = 48, 4, 2, 16, 2, 64
WIDTH = HEADS * SIZE


def decoder(cache="growing", window=None, fused=False, fault=None, room=24, names=None, bits=None):
    """A Llama. Its `cache` grows, is "fixed" and written a token at a time, or is None.

    A fault is planted in the last layer, in the node that is called "guilty". With 4 `bits`, the
    weights are rounded in blocks.
    """
    builder = _Builder(cache, window, fused, fault, room, bits)
    model = graph(builder.signature(), builder.body(), **builder.constants)
    for node in model.graph.node:
        node.name = "guilty" if node.output[0] == builder.guilty else node.output[0]
    for old, new in (names or {}).items():
        for port in (*model.graph.input, *model.graph.output):
            port.name = port.name.replace(old, new)
        for node in model.graph.node:
            node.input[:] = [name.replace(old, new) for name in node.input]
            node.output[:] = [name.replace(old, new) for name in node.output]
    return model


def rotary_tables(base):
    angles = np.outer(np.arange(POSITIONS), base ** -(np.arange(0, SIZE, 2) / SIZE))
    return np.float32(np.cos(angles)), np.float32(np.sin(angles))


class _Builder:
    def __init__(self, cache, window, fused, fault, room, bits):
        self.bits = bits
        self.cache, self.window, self.fused, self.fault = cache, window, fused, fault
        self.room, self.constants, self.lines, self.guilty = room, {}, [], None
        self.parts = [f"{at}.{kind}" for at in range(LAYERS) for kind in ("key", "value")]

    def signature(self):
        batch, new = ("1", "1") if self.cache == "fixed" else ("batch", "new")
        before, after = (self.room,) * 2 if self.cache == "fixed" else ("past", "total")
        inputs = [f"int64[{batch},{new}] input_ids"]
        outputs = [f"float[{batch},{new},{VOCABULARY}] logits"]
        if self.cache == "growing":
            inputs.append("int64[batch,mask_length] attention_mask")
        if self.cache and not self.fused:
            inputs.append(f"int64[{batch},{new}] position_ids")
        for part in self.parts if self.cache else ():
            inputs.append(f'float[{batch},{GROUPS},{before},{SIZE}] "past_key_values.{part}"')
            outputs.append(f'float[{batch},{GROUPS},{after},{SIZE}] "present.{part}"')
        return f"({', '.join(inputs)}) => ({', '.join(outputs)})"

    def constant(self, value, name=None):
        name = name or f"c{len(self.constants)}"
        self.constants[name] = np.asarray(value)
        return name

    def add(self, operator, *operands, to=None, is_guilty=False):
        """An operand that is no name becomes a constant."""
        names = [f'"{x}"' if isinstance(x, str) else self.constant(x) for x in operands]
        results = to or [f"t{len(self.lines)}"]
        quoted = ", ".join(f'"{each}"' for each in results)
        self.lines.append(f"{quoted} = {operator}({', '.join(names)})")
        self.guilty = results[0] if is_guilty else self.guilty
        return results[0]

    def dense(self, x, name, rows, columns):
        matrix = weights(name, (columns, rows))
        if not self.bits:
            return self.add("MatMul", x, self.constant(matrix.T.copy(), name))
        blocks = matrix.reshape(columns, -1, 16)
        scales = np.abs(blocks).max(axis=2) / 7
        codes = np.uint8(np.rint(blocks / scales[..., None]) + 8)
        product = f"com.microsoft.MatMulNBits<K={rows}, N={columns}, bits=4, block_size=16>"
        return self.add(product, x, codes[..., ::2] | codes[..., 1::2] << 4, scales)

    def body(self):
        table = self.constant(weights("table", (VOCABULARY, WIDTH)) * 8, "table")
        x = self.add("Gather", table, "input_ids")
        self.count_tokens()
        for at in range(LAYERS):
            self.planted = self.fault if at == LAYERS - 1 else None
            normal = self.add("LayerNormalization", x, np.ones(WIDTH, np.float32))
            q, k, v = (
                self.dense(normal, f"{name}{at}", WIDTH, heads * SIZE)
                for name, heads in (("q", HEADS), ("k", GROUPS), ("v", GROUPS))
            )
            seen = (self.fused_attention if self.fused else self.attention)(at, q, k, v)
            x = self.add("Add", x, self.dense(seen, f"o{at}", WIDTH, WIDTH))
            x = self.add("Add", x, self.add("Tanh", self.dense(x, f"f{at}", WIDTH, WIDTH)))
        self.add("Identity", self.dense(x, "head", WIDTH, VOCABULARY), to=["logits"])
        return "\n".join(self.lines)

    def count_tokens(self):
        add = self.add
        whole = "attention_mask" if self.cache == "growing" else "input_ids"
        self.new = add("Gather", add("Shape", "input_ids"), 1)
        self.total = add("Gather", add("Shape", whole), 1)
        if self.fused:
            last = add("Sub", add("ReduceSum<keepdims=0>", "attention_mask", [1]), 1)
            self.lengths = [add("Cast<to=6>", each) for each in (last, self.total)]
            return
        self.keys = (
            self.constant(np.arange(self.room))
            if self.cache == "fixed"
            else add("Range", 0, self.total, 1)
        )
        self.positions = "position_ids" if self.cache else add("Unsqueeze", self.keys, [0])

    def fused_attention(self, at, q, k, v):
        window = None if self.planted == "window" else self.window
        options = (
            f"num_heads={HEADS}, kv_num_heads={GROUPS}, do_rotary=1, scale=0.5, "
            f"rotary_interleaved={int(self.planted == 'interleaving')}, "
            f"local_window_size={window or -1}"
        )
        past, present = self.cache_of(at)
        operands = [*(past[::-1] if self.planted == "swap" else past), *self.lengths]
        return self.add(
            f"com.microsoft.GroupQueryAttention<{options}>",
            *(q, k, v, *operands, *rotary_tables(500.0 if self.planted == "base" else 1e4)),
            to=[f"seen{at}", *present],
            is_guilty=bool(self.planted),
        )

    def cache_of(self, at):
        return ([f"{side}.{at}.{kind}" for kind in ("key", "value")] for side in _SIDES)

    def attention(self, at, q, k, v):
        add, planted = self.add, self.planted
        q, k, v = (
            add("Transpose<perm=[0,2,1,3]>", add("Reshape", x, [0, 0, -1, SIZE])) for x in (q, k, v)
        )
        positions = self.positions
        if planted == "position":
            # It counts the old tokens from 1, which shows only once there are some.
            has_past = add("Sign", add("ReduceMin", positions, [1]))
            positions = add("Add", positions, has_past, is_guilty=True)
        elif planted == "offset":
            positions = add("Add", positions, 1, is_guilty=True)
        q, k = self.rotated(q, positions), self.rotated(k, positions)
        if self.cache:
            past, present = self.cache_of(at)
            past = past[::-1] if planted == "swap" else past
            k, v = (self.stored(*each) for each in zip(past, (k, v), present))
        k, v = (self.shared(x, is_first=x is k) for x in (k, v))
        scores = add("MatMul", q, add("Transpose<perm=[0,1,3,2]>", k))
        scores = add("Where", self.visible(), add("Mul", scores, np.float32(0.5)), np.float32(-1e9))
        seen = add("Transpose<perm=[0,2,1,3]>", add("MatMul", add("Softmax", scores), v))
        return add("Reshape", seen, [0, 0, WIDTH])

    def rotated(self, x, positions):
        is_first = self.guilty is None and self.planted in ("base", "interleaving")
        tables = rotary_tables(500.0 if self.planted == "base" else 1e4)
        rotation = (
            f"com.microsoft.RotaryEmbedding<interleaved={int(self.planted == 'interleaving')}>"
        )
        if self.cache is None:
            positions = self.add("Expand", positions, self.add("Shape", "input_ids"))
        return self.add(rotation, x, positions, *tables, is_guilty=is_first)

    def stored(self, past, new, present):
        is_guilty = self.planted == "swap" and self.guilty is None
        if self.cache == "growing":
            return self.add("Concat<axis=2>", past, new, to=[present], is_guilty=is_guilty)
        rows = self.add("Expand", self.positions, [1, GROUPS, 1, SIZE])
        return self.add(
            "ScatterElements<axis=2>", past, rows, new, to=[present], is_guilty=is_guilty
        )

    def shared(self, x, is_first):
        is_wrong = self.planted == "grouping"
        order = np.arange(HEADS) % GROUPS if is_wrong else np.arange(HEADS) // (HEADS // GROUPS)
        return self.add("Gather<axis=1>", x, order, is_guilty=is_wrong and is_first)

    def visible(self):
        add = self.add
        queries = add("Unsqueeze", self.positions, [1, 3])
        behind = add("Sub", queries, self.keys)
        visible = add("GreaterOrEqual", behind, 0)
        if self.window:
            is_lost = self.planted == "window"
            near = add("Less", behind, POSITIONS if is_lost else self.window, is_guilty=is_lost)
            visible = add("And", visible, near)
        if self.cache == "growing":
            given = add("Unsqueeze", add("Cast<to=9>", "attention_mask"), [1, 2])
            visible = add("And", visible, given)
        return visible


_SIDES = ("past_key_values", "present")
