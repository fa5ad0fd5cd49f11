"""Runs the examples in README.md, docs/*.md and --help, on small generated data.

It finds them by itself. A page's examples run in order, in one folder.

| Block | Is run |
|---|---|
| sh or console, or indented and starting with a command | by bash. After `$ `, what follows must be its output. |
| python | in the page's namespace, after frames/usual.py; with `>>>`, as a doctest |
| c, cpp | if it has no `main`, inside frames/usual.c. A call that returns a failure fails it. |
| pascal | if it is a whole program |
| text, or any other indented block | never: it is no example |

Files come from samples.py. For anything more, a page has frames/PAGE.sh or frames/PAGE.py, which
run first, or frames/PAGE.c or frames/PAGE.cpp, which replace usual.c.

Counted as skipped: other languages, commands that build or install the project, Python that imports
what is absent, and a block after the line `<!-- not run: THE REASON -->`.
"""  # noqa: E501
