"""Coverage-guided fuzzing: `python -m fuzz TARGET FOLDER [libFuzzer's flags]`, from `tests`.

FOLDER keeps the corpus between runs, and in `findings` one file for each kind of failure.
"""

import os
import resource
import sys
import time
import traceback
import warnings
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["hamsi"]):
    from fuzz import mutations, seeds, targets

    name, folder, *flags = sys.argv[1:]
    first_files = getattr(seeds, name)()

MOST_SECONDS = 3
MOST_GROWTH_KIB = 2**18
MOST_BYTES = 2**32

corpus, findings = Path(folder, "corpus"), Path(folder, "findings")
current = Path(folder, f"process{os.getpid()}", "file")


def check(data):
    current.write_bytes(data)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak of memory.
    began, peak = time.process_time(), peak_kib()
    try:
        getattr(targets, name)(current)
        assert time.process_time() - began < MOST_SECONDS, "too slow"
        assert peak_kib() - peak < MOST_GROWTH_KIB, "too much memory"
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        frame = [it for it in frames if "site-packages" not in it.filename][-1]
        kept = findings / f"{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"
        if not kept.exists():
            kept.write_bytes(data)
            print(f"FINDING {kept.name}: {str(error)[:300]!r}", file=sys.stderr)


def peak_kib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def mutate(data, most_bytes, seed):
    random = Random(seed)
    if random.random() < 0.1:
        return atheris.Mutate(data, most_bytes)
    # Most of the corpus is refused at some early check, which would hide a second change.
    if random.random() < 0.3:
        data = random.choice(first_files)
    return mutations.mutate(data, random)[:most_bytes]


for made in corpus, findings, current.parent:
    made.mkdir(parents=True, exist_ok=True)
for number, content in enumerate(first_files):
    (corpus / f"seed{number}").write_bytes(content)
warnings.simplefilter("ignore")
resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
defaults = ["-max_len=100000", "-timeout=30", "-rss_limit_mb=0", f"-artifact_prefix={findings}/"]
atheris.Setup([sys.argv[0], str(corpus), *defaults, *flags], check, custom_mutator=mutate)
atheris.Fuzz()
