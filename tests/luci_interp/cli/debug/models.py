CHAIN = """g (float[2,2] x) => (float[2,2] y) <float k = {10}> {
    a = Neg(x)
    b = Mul(a, k)
    y = Add(b, x)
}"""
X = [[1, 2], [3, 4]]

LOOP = """g (float[2] x) => (float[2] y) <int64 n = {3}, bool t = {1}> {
    start = Abs(x)
    last = Loop(n, t, start) <body = b (int64 i, bool c, float[2] v) => (bool go, float[2] w) {
        go = Identity(c)
        w = Add(v, start)
    }>
    y = Neg(last)
}"""

UNSUPPORTED = """g (float[2] x) => (float[2] y) <float[2] a> {
    a = local.Mystery(x)
    y = Neg(a)
}"""

BAD_RESHAPE = """g (float[2,2] x) => (float[4] y) <int64[2] shape = {3, 1}, float[4] a> {
    a = Reshape(x, shape)
    y = Neg(a)
}"""


def places(answers):
    """The line that names the operator, from each answer."""
    return [next(line[2:] for line in each.splitlines() if line[0] == ">") for each in answers]


def last_line(answer):
    return answer.splitlines()[-1]
