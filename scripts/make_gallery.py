"""Draw docs/gallery.md and its pictures. Run from the repository root."""

from pathlib import Path

SETUP = """\
import lifecourse as lc

seqs = lc.from_wide(lc.datasets.mvad(), "Sep.93:Jun.99", id="id", weights="weight")
costs = lc.costs.transition_rates(seqs)
d = lc.distances(seqs, lc.measures.OM(costs, indel=1))
types = lc.cluster.pam(d, 3)
work = seqs.recode({("FE", "HE", "school", "training", "joblessness"): "other"})
events = lc.events.from_states(seqs, "state")
patterns = lc.events.frequent(events, min_support=0.02)
first_job = lc.survival.time_to_state(seqs, "employment")
hidden = lc.markov.hmm(seqs, states=4, starts=3)"""

FIGURES = {
    "Each person": 'index(seqs, by=types, sort="end")',
    "Distribution and entropy": 'distribution(seqs, by="gcse5eq", entropy=True)',
    "In grey": 'distribution(seqs.with_states(colors="gray"))',
    "Most frequent sequences": 'frequent(seqs, by="male")',
    "Modal states": "modal(seqs, by=types)",
    "Modal states as bars": "modal(seqs, by=types, bars=True)",
    "Mean time": 'mean_time(seqs, by="gcse5eq")',
    "Entropy": "entropy(seqs, by=types)",
    "Indicators": 'averages(seqs, lc.describe.indicators(seqs)[["entropy", "spells"]], by=types)',
    "Parallel coordinates": "parallel(seqs, order=True)",
    "Transitions": "transitions(seqs, stays=False)",
    "Costs": "costs(costs)",
    "Channels": 'channels(lc.Channels({"status": seqs, "work": work}))',
    "Dendrogram": "dendrogram(lc.cluster.hierarchical(d), k=4)",
    "Quality": "quality(lc.cluster.solutions(d))",
    "Scaling": "mds(d, by=types)",
    "Representative sequences": "representatives(d, by=types, coverage=0.4)",
    "Relative frequency": "relative_frequency(d)",
    "Permutations": 'permutations(lc.discrepancy.anova(d, "male"))',
    "Differences over time": 'over_time(lc.discrepancy.over_time(seqs, "gcse5eq"))',
    "Tree": 'tree(lc.trees.discrepancy(d, "male + Grammar + gcse5eq"))',
    "Patterns by group": 'patterns(lc.events.discriminant(patterns, "gcse5eq"), top=8)',
    "Residuals of patterns": "pattern_residuals(lc.events.discriminant(patterns, types), top=8)",
    "Order of events": "event_order(lc.events.order(events), top=8)",
    "Survival curves": 'curves(lc.survival.kaplan_meier(first_job, by="gcse5eq"), time="Months")',
    "Proportional hazards": 'proportional_hazards(lc.survival.cox(first_job, "male + gcse5eq"))',
    "Survival tree": 'tree(lc.trees.survival(first_job, "male + Grammar + gcse5eq"))',
    "Mobility tree": 'tree(lc.trees.mobility(seqs, "gcse5eq", lags=12, at="Jun.99"))',
    "Transition graph": "transition_graph(lc.markov.chain(seqs))",
    "Emissions": "emissions(hidden)",
}

INTRODUCTION = f"""\
# Gallery

Each function of `lc.plot` returns a matplotlib figure and shows nothing: a notebook displays it,
and `figure.savefig("name.pdf")` saves it as PDF, SVG or PNG. Pass `ax=` to draw on your own axes.
Colours and labels travel with the data; set them with `seqs.with_states(labels=, colors=)`.

`savefig` embeds TrueType fonts in PDF, PS and EPS files, unless your `matplotlibrc` file sets
`pdf.fonttype` or `ps.fonttype`. Text in a font that cannot be embedded so, such as Noto CJK, is
saved as outlines. Characters that the fonts of `matplotlib.rcParams["font.family"]` lack are drawn
in another installed font; if there is none, the plot raises an `InputError` that lists them.

`scripts/make_gallery.py` draws this page.

```python
{SETUP}
```
"""

if __name__ == "__main__":
    names, page = {}, [INTRODUCTION]
    exec(SETUP, names)
    Path("docs/images").mkdir(exist_ok=True)
    for title, call in FIGURES.items():
        image = f"images/{title.lower().replace(' ', '-')}.png"
        eval(f"lc.plot.{call}", names).savefig(Path("docs") / image, dpi=90)
        page.append(f"## {title}\n\n```python\nlc.plot.{call}\n```\n\n![{title}]({image})\n")
    Path("docs/gallery.md").write_text("\n".join(page), encoding="utf-8")
