"""interpreter.py JOB: runs a page's Python in one namespace.

JOB is a JSON list of sources. Each becomes a pair: its verdict, and the reason.
"""

import doctest
import json
import sys
import traceback
from pathlib import Path

# Large or needing a GPU, and so not always installed. Anything else that is missing is a failure.
OPTIONAL = ("cupy", "faiss", "pykeops", "torch")


def run_doctest(source, names):
    test = doctest.DocTestParser().get_doctest(source, {}, "example", None, 0)
    test.globs = names
    try:
        doctest.DebugRunner(optionflags=doctest.ELLIPSIS).run(test, clear_globs=False)
    except doctest.UnexpectedException as wrapper:
        raise wrapper.exc_info[1] from None
    except doctest.DocTestFailure as failure:
        raise AssertionError(f"{failure.example.source}gave\n{failure.got}") from None


def verdict(source, names):
    try:
        if source.startswith(">>>"):
            run_doctest(source, names)
        else:
            exec(source, names)
    except Exception as error:
        if isinstance(error, ImportError) and error.name in OPTIONAL:
            return "skipped", f"needs {error.name}"
        return "failed", traceback.format_exc()
    return "passed", ""


if __name__ == "__main__":
    job, names = Path(sys.argv[1]), {"__name__": "__main__"}
    job.write_text(json.dumps([verdict(source, names) for source in json.loads(job.read_text())]))
