"""Run the named benchmarks, or all of them, each in a process of its own."""

import argparse
import os
import platform
import subprocess
import sys
from importlib.metadata import version

from threadpoolctl import threadpool_info

from benchmarks.timing import SEED_VARIABLE

NAMES = ["hmms", "labelling", "networks", "overheads", "training"]

parser = argparse.ArgumentParser(prog="tox -e bench --", description=__doc__)
parser.add_argument("names", nargs="*", metavar="name", help=f"any of {', '.join(NAMES)}")
parser.add_argument("--seed", type=int, default=0, help="draws the sizes of the inputs")
options = parser.parse_args()
names = options.names or NAMES
os.environ[SEED_VARIABLE] = str(options.seed)
if unknown := set(names) - set(NAMES):
    parser.error(f"unknown benchmark {', '.join(sorted(unknown))}; choose from {', '.join(NAMES)}")

packages = ("numpy", "numba", "torch", "hmmlearn", "dynamax", "jax")
print(f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}")
print(", ".join(f"{package} {version(package)}" for package in packages))
for blas in threadpool_info():  # an environment can hold it to kernels for an older processor
    print(blas["internal_api"], blas["version"], blas.get("architecture", ""), flush=True)
for name in names:
    subprocess.run([sys.executable, "-u", "-m", f"benchmarks.{name}"], check=True)
