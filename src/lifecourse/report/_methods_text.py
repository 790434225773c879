"""The methods paragraph of a report, written for use in a paper."""

from collections.abc import Iterator

from lifecourse._core.formatting import format_count, format_people
from lifecourse._core.version import __version__
from lifecourse.cluster._quality.subsampling import QUALITY_SAMPLE_COUNT, QUALITY_SAMPLE_SIZE
from lifecourse.discrepancy._subsampling import TEST_SAMPLE_SIZE
from lifecourse.report._results import StudyResults, get_clustered_sequences


def format_methods(study: StudyResults) -> str:
    """Return the settings of `study` as a paragraph."""
    sentences = [
        *_describe_data(study),
        _describe_distances(study),
        *_describe_clustering(study),
        *_describe_patterns(study),
        *_describe_robustness(study),
        *_describe_covariate_tests(study),
        *_describe_test_samples(study),
        f"The analysis used lifecourse {__version__}, with the random seed {study.seed}.",
    ]
    return " ".join(sentences)


def _describe_data(study: StudyResults) -> Iterator[str]:
    seqs = get_clustered_sequences(study)
    summary = seqs.summary()
    length = format_count(summary.longest, "position")
    if summary.ended_cells:
        length = f"up to {length}"
    yield (
        f"We analysed {format_count(summary.people, 'sequence')} ({summary.distinct:,} distinct) "
        f"of {length}, from {seqs.times[0]} to {seqs.times[-1]}, in "
        f"{format_count(len(seqs.states), 'state')}."
    )
    if unobserved_count := study.seqs.people.design.count_people() - summary.people:
        yield f"We left out {format_count(unobserved_count, 'sequence')} with no observed state."
    if summary.missing_cells:
        yield "Gaps before a sequence's last observed state were treated as a state of their own."
    if seqs.people.design.has_sampling_weights:
        yield "Sampling weights were applied throughout."
    elif seqs.people.design.has_frequency_weights:
        yield "Frequency weights were applied throughout."


def _describe_distances(study: StudyResults) -> str:
    d = study.distances
    assert d.measure is not None
    labels = {"costs": "substitution costs", "indel": "indel cost"}
    settings = []
    for name, value in d.measure.settings().items():
        if value != "False":
            label = labels.get(name, name.replace("_", " "))
            settings.append(f"{label}: {value.strip("<>'").replace('_', ' ')}")
    details = f" ({'; '.join(settings)})" if settings else ""
    normalization = f", normalised by the rule {d.normalize!r}" if d.normalize else ""
    return f"Sequences were compared by {d.measure.title}{details}{normalization}."


def _describe_clustering(study: StudyResults) -> Iterator[str]:
    k = len(study.typology)
    solutions = study.solutions
    if solutions.agreement is None:
        yield f"They were clustered by {study.typology.method}."
    else:
        yield (
            f"They were clustered by {study.typology.method}, and each was assigned to the nearest "
            "medoid. The samples agreed at a mean adjusted Rand index of "
            f"{solutions.agreement['mean'][k]:.2f}."
        )
    if not solutions.quality.exact:
        yield (
            f"Quality indices were estimated from {QUALITY_SAMPLE_COUNT} samples of "
            f"{QUALITY_SAMPLE_SIZE}."
        )
    silhouette = solutions.quality.table["silhouette"][k]
    if study.k_was_given:
        yield (
            f"We set the number of clusters to {k}; the average silhouette width is "
            f"{silhouette:.2f}."
        )
    else:
        yield (
            f"Of the solutions with {min(solutions.typologies)} to {max(solutions.typologies)} "
            f"clusters, we kept the one with {k}, which had the highest average silhouette width "
            f"({silhouette:.2f})."
        )


def _describe_patterns(study: StudyResults) -> Iterator[str]:
    if study.patterns is None:
        return
    people = format_people(study.patterns.events.people.design.count_people())
    scope = f", in a random sample of {people}" if study.patterns.sampled else ""
    yield (
        f"Clusters were described by those of the {len(study.patterns.compared):,} most frequent "
        f"patterns of up to {study.specification.max_pattern_length} spells that they had most in "
        f"excess of the whole{scope}."
    )


def _describe_robustness(study: StudyResults) -> Iterator[str]:
    if study.robustness is None:
        return
    bootstrap = study.robustness.table.loc["bootstrap"]
    null_silhouettes = study.robustness.null_silhouettes
    opening = f"In a random sample of {study.checked:,} people, the" if study.checked else "The"
    yield (
        f"{opening} mean adjusted Rand index with {bootstrap['runs']:.0f} bootstrap solutions was "
        f"{bootstrap['mean']:.2f}, and {len(null_silhouettes)} sets of randomly combined spells "
        f"gave silhouette widths of at most {null_silhouettes.max():.2f}."
    )


def _describe_covariate_tests(study: StudyResults) -> Iterator[str]:
    spec = study.specification
    if study.anovas or study.multifactor:
        test = f" with {spec.permutation_count:,} permutations" if spec.checks else ""
        yield f"Differences by covariates were assessed by discrepancy analysis{test}."
    if not all(anova.exact for anova in study.anovas.values()):
        test = f" and tested in samples of about {TEST_SAMPLE_SIZE:,}" if spec.checks else ""
        yield f"One-way pseudo-R² were estimated from sampled pairs{test}."
    if study.logit:
        model = "multinomial" if len(study.typology) > 2 else "binary"
        yield f"Cluster membership was modelled by a {model} logit with robust standard errors."
    if study.tree:
        yield (
            f"A discrepancy tree was grown to at most {spec.tree_max_depth} levels, with at least "
            f"{100 * spec.tree_min_node_proportion:g}% of the weight in each node and splits "
            f"tested at the {100 * spec.tree_alpha:g}% level, allowing for their selection."
        )


def _describe_test_samples(study: StudyResults) -> Iterator[str]:
    analyses = []
    if study.multifactor and study.complete:
        yield (
            f"The multi-factor analysis used {study.complete:,} people, drawn from those with no "
            "blank."
        )
    elif study.multifactor:
        analyses.append("multi-factor analysis")
    if study.tree:
        analyses.append("tree")
    if study.tested and analyses:
        yield f"The {' and the '.join(analyses)} used a random sample of {study.tested:,}."
