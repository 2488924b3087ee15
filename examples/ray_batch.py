"""A batch job on Ray Data. Each row has a seed, so its reply is the same on any number of workers.

usage: python ray_batch.py MODEL WORKERS

As it starts, Ray asks the clouds' metadata services where it runs, even with statistics off.
tests/python/test_python_examples.py shows the environment that stops that.
"""

import json
import os
import sys
from typing import Any

import ray

import nextok

TOPICS = ["the sea", "a clock", "rain", "an old map", "bread", "a bridge", "snow", "a key"]


class Writer:
    def __init__(self, model: str) -> None:
        self.engine = nextok.Engine(model, threads=1, context=512)

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        rows = zip(batch["prompt"], batch["seed"], strict=True)
        requests = [{"prompt": prompt, "seed": seed} for prompt, seed in rows]
        replies = []
        for reply in self.engine.batch(requests, temperature=0.8, max_tokens=16):
            if isinstance(reply, nextok.InputError):
                raise reply
            replies.append(reply.text)
        return batch | {"reply": replies, "worker": [os.getpid()] * len(replies)}


def run(model: str, workers: int) -> list[dict[str, Any]]:
    rows = [{"seed": i, "prompt": f"Write a line about {topic}."} for i, topic in enumerate(TOPICS)]
    replies = ray.data.from_items(rows, override_num_blocks=4).map_batches(
        Writer,
        fn_constructor_args=(model,),
        batch_size=2,
        compute=ray.data.ActorPoolStrategy(size=workers),
    )
    return sorted(replies.take_all(), key=lambda row: row["seed"])


if __name__ == "__main__":
    # A Ray of its own, on this machine. To use a cluster, give its address and nothing else.
    ray.init(address="local", num_cpus=int(sys.argv[2]) + 1, include_dashboard=False)
    ray.data.DataContext.get_current().wait_for_min_actors_s = 600
    print(json.dumps(run(sys.argv[1], int(sys.argv[2]))))
