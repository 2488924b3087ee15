"""A batch job on Ray Data. Each row has a seed, so its reply is the same on any number of workers.

usage: python ray_batch.py MODEL WORKERS

As it starts, Ray asks the clouds' metadata services where it runs, even with statistics off.
tests/python/test_python_examples.py shows the environment that stops that.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import ray

import nextok

TOPICS = ["the sea", "a clock", "rain", "an old map", "bread", "a bridge", "snow", "a key"]


class Writer:
    def __init__(self, model: str) -> None:
        self.engine = nextok.Engine(model, threads=1, context=512)

    def write(self, prompt: str, seed: int) -> str:
        return self.engine.generate(prompt, temperature=0.8, seed=seed, max_tokens=16).text

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        # The engine decodes the calls of several threads as one batch.
        with ThreadPoolExecutor(self.engine.info.parallel) as pool:
            replies = list(pool.map(self.write, batch["prompt"], batch["seed"]))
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
