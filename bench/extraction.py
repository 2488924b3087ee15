"""Field accuracy on a small extraction task, with the schema in the prompt and without.

The texts are filled in from templates, so each field's right value is known. Decoding is greedy.
The task runs with keys that explain themselves, and with terse keys that need their descriptions.
"""

import argparse
import json
from random import Random
from typing import Any

import nextok

NAMES = ["Ada Okafor", "Bruno Silva", "Chen Wei", "Dana Novak", "Emil Berg", "Farah Khan"]
CITIES = ["Lisbon", "Oslo", "Nairobi", "Osaka", "Lima", "Dublin", "Prague", "Toronto"]
ITEMS = ["lamps", "chairs", "kettles", "notebooks", "umbrellas", "bicycles"]
TEMPLATES = [
    "{name} ordered {count} {item} for {price} dollars, to be sent from {origin} to {city}.",
    "Please ship {count} {item} to {name} in {city}. They leave {origin} and cost {price} dollars.",
    "For {price} dollars, our {origin} store sold {count} {item} to {name}, who lives in {city}.",
]
# For each slot of a template: a clear key, a terse key, its type and its description.
FIELDS = {
    "name": ("customer_name", "n", "string", "The customer's full name"),
    "city": ("destination_city", "to", "string", "The city that the order is sent to"),
    "item": ("product", "p", "string", "What was ordered, as the text has it"),
    "count": ("quantity", "q", "integer", "How many were ordered"),
    "price": ("price_in_dollars", "t", "integer", "The price in dollars"),
}


def orders(count: int) -> list[dict[str, Any]]:
    random = Random(1)
    return [
        dict(zip(["origin", "city"], random.sample(CITIES, 2), strict=True))
        | {"name": random.choice(NAMES), "item": random.choice(ITEMS)}
        | {"count": random.randint(2, 30), "price": random.randint(40, 900)}
        for _ in range(count)
    ]


def accuracy(engine: nextok.Engine, count: int, is_terse: bool, shows: bool) -> float:
    keys = {slot: field[is_terse] for slot, field in FIELDS.items()}
    properties = {keys[slot]: {"type": f[2], "description": f[3]} for slot, f in FIELDS.items()}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    right = 0
    for index, order in enumerate(orders(count)):
        text = TEMPLATES[index % len(TEMPLATES)].format(**order)
        reply = engine.generate(
            f"Extract the order from this text, in JSON.\n\n{text}",
            json_schema=schema,
            show_schema=shows,
            temperature=0,
            max_tokens=150,
        )
        answer = json.loads(reply.text) if reply.finish_reason != "length" else {}
        right += sum(
            str(answer.get(key)).lower() == str(order[slot]).lower() for slot, key in keys.items()
        )
    return round(right / (count * len(FIELDS)), 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", "-m", required=True)
    parser.add_argument("--texts", type=int, default=60)
    given = parser.parse_args()
    engine = nextok.Engine(given.model)
    for keys in ("clear", "terse"):
        shares = {
            name: accuracy(engine, given.texts, keys == "terse", shows)
            for name, shows in (("hidden", False), ("shown", True))
        }
        print(json.dumps({"keys": keys} | shares))


if __name__ == "__main__":
    main()
