"""`pulumi preview` of prod, against a program that only imports the same SDK modules and registers one resource."""

import json
import shutil
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from measure import REPOSITORY, finish, medians, ratio

from adfkit.platform.program import GC_THRESHOLD
from adfkit.sandbox.session import Session

# Appended to the real program for one run, to learn which of the SDK's modules it loads.
LIST_MODULES = """
import pathlib, sys
loaded = [name for name in list(sys.modules) if name.startswith("pulumi_azure_native.") and name.count(".") == 2]
pathlib.Path("modules.txt").write_text("".join(f"import {name}\\n" for name in loaded))
"""
# With the garbage collector set as `run` sets it.
BARE = """import atexit, gc
gc.set_threshold({threshold})
atexit.register(gc.freeze)
{imports}pulumi_azure_native.resources.ResourceGroup("group", location="uksouth")
"""
# What Pulumi itself takes: as many resources as prod has, each with one input and none waiting for another.
EMPTY_RESOURCES = """import pulumi
for number in range({count}):
    pulumi.CustomResource("azure-native:resources:ResourceGroup", f"group{{number}}", {{"location": "uksouth"}})
"""


def pulumi(session, project, *arguments):
    start = time.perf_counter()
    done = session.run("pulumi", *arguments, "-s", "prod", "--non-interactive", cwd=project)
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)
    return time.perf_counter() - start


def main(folder):
    projects = {name: folder / name for name in ("real", "bare", "empty")}
    for project in projects.values():
        shutil.copytree(REPOSITORY / "stacks", project / "stacks")
        shutil.copy(REPOSITORY / "Pulumi.yaml", project)
    real = projects["real"]
    for name in ("adf", "roles"):
        shutil.copytree(REPOSITORY / name, real / name)
    program = (REPOSITORY / "__main__.py").read_text(encoding="utf-8")

    with ExitStack() as stack:
        sessions = {name: stack.enter_context(Session(folder / f"{name}-state")) for name in projects}
        (real / "__main__.py").write_text(program + LIST_MODULES, encoding="utf-8")
        planned = sessions["real"].run("pulumi", "preview", "-s", "prod", "--json", cwd=real).stdout
        count = json.loads(planned)["changeSummary"]["create"]
        bare = BARE.format(threshold=GC_THRESHOLD, imports=(real / "modules.txt").read_text())
        texts = {"real": program, "bare": bare, "empty": bare + EMPTY_RESOURCES.format(count=count - 2)}
        for name, text in texts.items():
            (projects[name] / "__main__.py").write_text(text, encoding="utf-8")
        programs = {name: partial(pulumi, sessions[name], project) for name, project in projects.items()}
        previews = {name: partial(run, "preview") for name, run in programs.items()}

        times = medians(previews, rounds=7)
        ratio("preview of a new prod stack / imports alone", times["real"], times["bare"], at_most=1.3)
        print(f"  {count} empty resources / imports alone: {times['empty'] / times['bare']:.2f}")
        del previews["empty"]
        for name in previews:
            programs[name]("up", "--yes", "--skip-preview")
        times = medians(previews, rounds=7)
        ratio("preview of a deployed prod stack / imports alone", times["real"], times["bare"], at_most=1.3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
    finish()
