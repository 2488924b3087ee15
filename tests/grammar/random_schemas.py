"""Seeded random schemas and values, from so few keys and constants that they often meet."""

KEYS = ["a", "b", "ab", "é"]
SCALARS = [None, True, False, 0, 1, 2, 3, -4, 10, 0.5, 2.25, "", "a", "b", "ab", "é", 'a"\n', "aaa"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
PATTERNS = ["^a", "b", "^[ab]{1,2}(?![\\s\\S])", "^(aa)+(?![\\s\\S])", "^(?!a)", "é|\\n"]


def random_value(random, depth=2):
    kind = random.randrange(4 if depth else 1)
    size = random.randrange(4)
    if kind < 2:
        return random.choice(SCALARS)
    if kind == 2:
        return [random_value(random, depth - 1) for _ in range(size)]
    return {key: random_value(random, depth - 1) for key in random.sample([*KEYS, "c"], size)}


def random_schema(random, depth=3):
    if random.random() < 0.05:
        return random.random() < 0.7

    def inner():
        return random_schema(random, depth - 1)

    def some(values):
        return random.sample(values, random.randint(1, 2))

    def several():
        return [inner() for _ in range(random.randint(1, 3))]

    def small():
        return random.randrange(4)

    def bound():
        return random.choice([-4, -0.5, 0, 0.5, 1, 2.25, 10])

    groups = [
        {"type": lambda: some(TYPES), "const": lambda: random_value(random, 1)}
        | {"enum": lambda: [random_value(random, 1) for _ in range(4)]},
        dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], bound)
        | {"multipleOf": lambda: random.choice([1, 2, 0.25, 10, 1.5])},
        {"minLength": small, "maxLength": small, "pattern": lambda: random.choice(PATTERNS)},
    ]
    arrays = dict.fromkeys(["minItems", "maxItems", "minContains", "maxContains"], small)
    arrays |= dict.fromkeys(["items", "contains", "unevaluatedItems"], inner)
    arrays |= {"prefixItems": several, "uniqueItems": lambda: True}
    objects = dict.fromkeys(["minProperties", "maxProperties"], small)
    objects |= dict.fromkeys(
        ["additionalProperties", "propertyNames", "unevaluatedProperties"], inner
    )
    objects |= {
        "required": lambda: some(KEYS),
        "patternProperties": lambda: {each: inner() for each in some(PATTERNS)},
        "dependentRequired": lambda: {random.choice(KEYS): some(KEYS)},
    } | dict.fromkeys(["properties", "dependentSchemas"], lambda: {k: inner() for k in some(KEYS)})
    combining = dict.fromkeys(["allOf", "anyOf", "oneOf"], several)
    combining |= dict.fromkeys(["not", "if", "then", "else"], inner)
    schema = {}
    for group in some(groups + [arrays, objects, combining] * (2 if depth else 0)):
        for keyword in random.sample(list(group), random.randint(1, 3)):
            schema[keyword] = group[keyword]()
    return schema


def small_domain(random, depth=2):
    """A schema with only a few values, so that a unique array of them soon runs out."""
    kind = random.randrange(5 if depth else 1)
    if kind == 0:
        return random.choice(
            [
                {"type": "boolean"},
                {"const": "a"},
                {"type": "integer", "minimum": 9, "maximum": 11},
                {"type": "number", "minimum": 0, "maximum": 1, "multipleOf": 0.5},
                {"type": "string", "pattern": "^(a|é\\n?)(?![\\s\\S])"},
            ]
        )
    inner = [small_domain(random, depth - 1) for _ in range(2)]
    if kind == 1:
        return {"anyOf": inner}
    if kind == 2:
        unique = random.random() < 0.5
        return {"type": "array", "items": inner[0], "maxItems": 2, "uniqueItems": unique}
    if kind == 3:
        keys = {"enum": ["a", "ab"]}
        return {"type": "object", "propertyNames": keys, "additionalProperties": inner[0]}
    closed = {"additionalProperties": False, "required": random.sample("ab", random.randrange(3))}
    return {"type": "object", "properties": dict(zip("ab", inner, strict=True))} | closed
