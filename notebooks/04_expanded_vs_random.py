# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 4. Expanded against random
#
# **Do false copies make a better embedding, and does their structure matter?** We train backbones
# on the expanded data of [notebook 1](01_data_and_method.ipynb), for four times as many epochs as
# in the paper's other experiments, and read each with the [probe](03_probe.ipynb). The control
# gets the same copies and the same epochs, with false labels drawn at random. If any label noise
# would do, the two will score alike.

# %%
# Where the project is missing, as on Colab, this installs it. Anywhere else it does nothing.
import importlib.util
import subprocess
import sys

REPOSITORY = ""  # written by `python -m ci_lib badges`
if not importlib.util.find_spec("ci_lib"):
    assert REPOSITORY, "Set REPOSITORY to the project's git address, or install it: see the README."
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", f"git+{REPOSITORY}"], check=True)
    importlib.invalidate_caches()

# %% tags=["parameters"]
scale = None  # "smoke", "small" or "paper"; None takes what is shipped
seeds = None  # draw seeds 0 to n - 1, training what is missing; None takes what is shipped
results = None  # a folder of records to use in place of the shipped ones
out = None  # a folder to receive figures/ and paper/; None only shows them here
reading = "literal"  # how the settings that the paper leaves open are chosen: see notebook 11

# %%
import pandas as pd

import ci_lib as ci
from ci_lib import distortions, stats
from ci_lib.report import charts, tables
from ci_lib.report.notebook import open_notebook, say, show_source

nb = open_notebook("04_expanded_vs_random", globals(), reading=reading)
runs = nb.results("standard", "expanded", "random")
probes = runs.query("head == 'probe'")
conditions = ["Standard probe", "Expanded probe", "Random probe"]
show_source(distortions.random_copies)

# %% [markdown]
# ## Three probes
#
# Each point or bar is the share of runs in a bin, with a 95% binomial interval. A better embedding
# moves the distribution to the right.

# %%
figure = charts.histograms(probes, "A", conditions)
nb.save_figure(figure, "fig6_probes_holdout_a", probes.query("holdout == 'A'"))

# %% [markdown]
# **Figure 6.** Holdout A: the standard probe (bars), structured false copies (solid line) and
# random ones (dashed line).

# %%
figure = charts.histograms(probes, "B", conditions)
nb.save_figure(figure, "fig7_probes_holdout_b", probes.query("holdout == 'B'"))

# %% [markdown]
# **Figure 7.** The same for holdout B.
#
# ## Differences, seed by seed
#
# Runs of one seed start from the same weights. An interval that excludes zero says that a
# difference is more than the luck of the seeds. The last two columns check that it is not just a
# shift along the seen/unseen curve.

# %%
measures = {
    "Holdout": "accuracy",
    "Seen": "seen_accuracy",
    "Calibrated holdout": "calibrated_accuracy",
    "Curve area": "curve_area",
}
rows = {}
for holdout, part in probes.groupby("holdout"):
    for a, b in [("expanded", "standard"), ("expanded", "random"), ("random", "standard")]:
        rows[holdout, f"{a} − {b}"] = {
            title: stats.mean(
                stats.per_seed(part, column, method=a) - stats.per_seed(part, column, method=b)
            ).text()
            for title, column in measures.items()
        }
pd.DataFrame(rows).T.rename_axis(columns=f"Points; {tables.evidence(probes)}")

# %%
for holdout in ci.HOLDOUTS:
    means = probes[probes.holdout == holdout].groupby("method").accuracy.mean()
    ours = ", ".join(f"{m} {a:.1%}" for m, a in means.sort_values(ascending=False).items())
    theirs = tables.published()[holdout].xs("average", level="class_name")[conditions]
    order = ", ".join(name.split()[0].lower() for name in theirs.sort_values().index[::-1])
    say(f"On holdout {holdout} we find **{ours}**. The paper's order, best first, is {order}.")

# %% [markdown]
# Neither comparison with the standard probe isolates the copies, because that backbone trains for
# a quarter of the epochs. Expanded against random is the fair test of structure.
#
# ## The same backbones under another head
#
# The probe is only one way to read an embedding. Our `words` head regresses the words of the name
# on it, and is calibrated. So that like meets like, the probe is calibrated here too. If expansion
# simply made a better or a worse embedding, both heads would agree on which.

# %%
by_head = {
    head: ci.compare(runs, ("standard", head), calibrated=True) for head in ("probe", "words")
}
both_heads = pd.concat(each.table for each in by_head.values())
nb.save_table(both_heads, "heads")
both_heads

# %%
nb.save_findings(
    "heads",
    heads=f"The head decides what expansion seems to do. At {tables.evidence(runs)}, in points "
    "against the standard network, the expanded one is "
    f"{by_head['probe'].phrase('expanded (probe)')} when the calibrated probe reads it. When our "
    f"words head reads the same networks, it is {by_head['words'].phrase('expanded (words)')}.",
)

# %% [markdown]
# ## Table I
#
# Accuracy in percent, with 95% intervals over seeds. The paper's Table I is the three probes; we
# add its one-hot and mixed results. Our averages are plain means of two equally large classes. The
# published averages for B are not quite the means of their classes, and seem to be pooled over an
# uneven test set.

# %%
table = tables.beside_published(nb.results(all_scales=True), list(tables.CONDITIONS))
nb.save_table(table, "table1")
table

# %% [markdown]
# [Notebook 5](05_embeddings.ipynb) looks inside the embeddings.
#
# **Try it.** Triple the rate of false copies. This trains one run, in a few minutes:
#
# ```python
# from functools import partial
#
# more = ci.Method("beta 0.6", partial(distortions.expanded, beta=0.6), length=4)
# ci.tidy(ci.sweep(ci.plan("small", seeds=1, methods=[more], holdouts=["B"])))
# ```
