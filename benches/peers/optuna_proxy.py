"""Prints the trials a second that Optuna's gRPC proxy stores in SQLite for some clients."""

import multiprocessing
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import optuna

SECONDS = 10
KNOBS = {f"knob{number}": optuna.distributions.IntDistribution(1, 64) for number in range(8)}


def serve(database: str, port: int) -> None:
    storage = optuna.storages.get_storage(f"sqlite:///{database}")
    optuna.storages.run_grpc_proxy_server(storage, host="127.0.0.1", port=port)


def new_study(port: int) -> optuna.Study:
    proxy = optuna.storages.GrpcStorageProxy(host="127.0.0.1", port=port)
    proxy.wait_server_ready(timeout=60)
    return optuna.create_study(storage=proxy)


def add_trials(study: optuna.Study, until: float) -> int:
    added = 0
    while time.perf_counter() < until:
        params = {name: random.randint(1, 64) for name in KNOBS}
        trial = optuna.trial.create_trial(params=params, distributions=KNOBS, value=random.random())
        study.add_trial(trial)
        added += 1
    return added


def main(database: str, port: int, clients: int) -> None:
    server = multiprocessing.get_context("spawn").Process(target=serve, args=(database, port))
    server.start()
    try:
        studies = [new_study(port) for _ in range(clients)]
        started = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            added = sum(pool.map(lambda study: add_trials(study, started + SECONDS), studies))
        print(added / (time.perf_counter() - started))
    finally:
        server.kill()


if __name__ == "__main__":
    main(database=sys.argv[1], port=int(sys.argv[2]), clients=int(sys.argv[3]))
