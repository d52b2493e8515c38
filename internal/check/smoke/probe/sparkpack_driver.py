"""The smoke test's Spark job: sparkpack_driver.py PLAN RESULTS. It gathers facts, and sparkpack judges them."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
import threading
import traceback
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

sys.path.insert(0, os.path.dirname(__file__))  # a PEX does not put a script's folder there

import sparkpack_arrow
import sparkpack_cluster
import sparkpack_executor
import sparkpack_jars
from sparkpack_compile import remember_compiled
from sparkpack_executor import CODE_PREFIX, Record, as_script_in, assumed_by, attempt, describe, import_each_alone
from sparkpack_job import read_jobs
from sparkpack_own import Modules, find_loader, locate
from sparkpack_startup import find_noise


class Results:
    """Saved after every step, so that what was learnt outlives a crash."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.lock = threading.Lock()
        self.values: Record = {}

    def save(self, **values: Any) -> None:
        with self.lock:
            self.values.update(values)
            with open(self.path + ".new", "w") as file:
                json.dump(self.values, file)
            os.replace(self.path + ".new", self.path)


def import_on_driver(target: Record, plan: Record) -> Record:
    def give_up(*_: Any) -> None:
        raise TimeoutError(f"it did not finish in {plan['timeout']:g} seconds")

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, plan["timeout"])
    try:
        with as_script_in(target.get("folder") or "", plan):
            return attempt(target, plan)
    finally:
        for name in [
            name for name, module in sys.modules.items() if CODE_PREFIX in (getattr(module, "__file__", "") or "")
        ]:
            del sys.modules[name]  # the next script may have another of that name
        signal.setitimer(signal.ITIMER_REAL, 0)


def check_arrow(spark: Any) -> Record:
    found: Record = {}
    with ThreadPoolExecutor(1) as pool:
        trip = sparkpack_arrow.round_trip(
            spark, lambda: pool.submit(lambda: found.update(pandas_api=sparkpack_arrow.pandas_api()))
        )
        found["arrow"] = dict(trip, time_zones="error" in trip or sparkpack_arrow.has_time_zones())
    return found


def prove_environment(context: Any, alone: list[Record]) -> Record:
    """What holds of a sound environment whatever the job is, and nothing for any other."""
    from pyspark.sql import SparkSession

    if any(outcome["status"] not in ("ok", "assumed") for outcome in alone):
        return {}
    found = check_arrow(SparkSession(context)) if locate("pandas") and locate("pyarrow") else {}
    return {} if "error" in found.get("arrow", {}) else dict(found, alone=alone)


def use_spark(plan: Record, results: Results, alone: Future[list[Record]]) -> Any:
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    context = SparkContext.getOrCreate()
    context.addPyFile(sparkpack_executor.__file__)
    results.save(spark=context.version)
    proof = plan["proof"] or {}
    if plan["wants_proof"]:
        proof = prove_environment(context, alone.result())
        print("sparkpack-proof:", json.dumps(proof) if proof else "", flush=True)
    results.save(**proof)

    # The job's code runs from here on.
    with_arrow = (
        "arrow" not in proof
        and locate("pandas")
        and (locate("pyarrow") or any(each.get("because") for each in plan["targets"]))
    )
    with ThreadPoolExecutor(1) as pool:
        if plan["local"]:
            examining = pool.submit(lambda: [sparkpack_cluster.run_task(context.parallelize([0], 1), plan)])
        else:
            examining = pool.submit(sparkpack_cluster.examine_each, context, plan)
        results.save(jars=sparkpack_jars.examine(context, plan))
        spark = SparkSession(context) if with_arrow else None
    reports = examining.result()
    results.save(executors=reports)

    # What fails on an executor is reported already, and might take the driver with it.
    if not reports or any("error" in report for report in reports):
        return context
    failed = [
        outcome for report in reports for outcome in report["imports"] if outcome["status"] not in ("ok", "assumed")
    ]
    if with_arrow and not any(
        outcome["module"] in ("pandas", "pyarrow", "numpy") and not outcome.get("names") for outcome in failed
    ):
        results.save(**check_arrow(spark))
    # A module that builds columns or UDFs as it loads needs a session. Spark sends such functions by value.
    # One that the job may never import is not given a session, since it may be a whole job itself.
    wanting = [
        outcome
        for outcome in reports[0]["imports"]
        if outcome.get("wants_session") and not outcome.get("maybe") and not outcome.get("chosen")
    ]
    if wanting:
        SparkSession.builder.getOrCreate()
        results.save(on_driver=[import_on_driver(outcome, plan) for outcome in wanting])
    return context


def plan_job(plan: Record, results: Results) -> None:
    """Adds the job's own imports to the plan."""
    loader = find_loader(plan)
    job, modules = read_jobs(plan, loader), Modules(plan, loader, "")
    scripts = {app["label"] for app in plan["apps"]}
    # Importing an entry script would run it.
    named = [module for module in plan["imports"] if (modules.read(module) or [b"", ""])[1] not in scripts]
    plan["targets"] += job["targets"] + [{"module": module} for module in named]
    sure = {(target["module"], str(target.get("names")), target.get("folder")) for target in job["targets"]}
    plan["targets"] += [
        target
        for target in job["lazy"]
        if target["maybe"] and (target["module"], str(target.get("names")), target.get("folder")) not in sure
    ]
    plan["settings"] = job["settings"]
    plan["loader"] = loader and loader.__name__
    lazy = [dict(target, assumed=assumed_by(target, plan)) for target in job["lazy"]]
    as_found = {key: job[key] for key in ("errors", "unknown", "settings")}
    results.save(job=dict(as_found, imports=len(job["targets"]), lazy=lazy))


def import_first(plan: Record, results: Results) -> list[Record]:
    if plan["proof"] or not plan["local"]:
        return []
    outcomes = import_each_alone(plan)
    results.save(alone=outcomes)
    return outcomes


def main(plan_path: str, results_path: str) -> None:
    with open(plan_path) as file:
        plan = json.load(file)
    remember_compiled()
    results = Results(results_path)
    try:
        plan_job(plan, results)
    except Exception as error:
        traceback.print_exc()
        results.save(error=describe(error), finished=True)
        return

    context = None
    with ThreadPoolExecutor(1) as pool:
        # In local mode this machine is the executor, so these need not wait for Spark.
        alone = pool.submit(import_first, plan, results)
        try:
            noise = find_noise(plan)
            results.save(noise=noise)
            if not noise:
                context = use_spark(plan, results, alone)
        except Exception as error:
            traceback.print_exc()
            results.save(error=describe(error))
    alone.result()
    results.save(finished=True)
    sys.stdout.flush()
    if context is not None and plan["local"]:  # its folders are thrown away, so it needs no clean-up
        with contextlib.suppress(Exception):
            os.close(2)  # py4j would report the end of the connection
            context._jvm.java.lang.Runtime.getRuntime().halt(0)
    os._exit(0)  # the job's modules may have left threads


if __name__ == "__main__":
    main(*sys.argv[1:])
