"""The steps of a typology study. Each library call runs through the `Script` that records it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from lifecourse import cluster, discrepancy, events, regression, trees
from lifecourse._core.errors import LifecourseError, LimitError, MessageListener, collect_warnings
from lifecourse._core.messages import Argument, Message, MessageLike
from lifecourse._core.runtime.memory import fits_in_memory
from lifecourse._parsing.frames import find_column
from lifecourse._stats.model_matrix import find_complete_rows
from lifecourse.cluster._clara import CLARA_SAMPLE_SIZE
from lifecourse.cluster._typology import validate_cluster_count
from lifecourse.data.sequences import Sequences
from lifecourse.pairwise.compute import distances
from lifecourse.pairwise.distance_matrix import Distances
from lifecourse.pairwise.normalization import Normalization
from lifecourse.pairwise.storage.condensed import count_pairs
from lifecourse.report._results import StudyResults, TypePatterns
from lifecourse.report._script import Call, Script, get_public_name
from lifecourse.report._specification import StudySpec

_BYTES_PER_PAIR = 20.0  # the matrix, a working copy and a margin


def run_pipeline(
    spec: StudySpec,
    seqs: Sequences,
    script: Script,
    *,
    client: Any = None,
    note_listener: MessageListener | None = None,
) -> StudyResults:
    """Run a study of `seqs`, which must be a variable of `script`.

    Warnings become notes. `note_listener` receives each distinct note when it arises.
    """
    spec = replace(spec, by=_resolve_covariates(spec, seqs))
    observed = seqs
    if seqs.is_unobserved.any():
        observed = script.assign("seqs", Call(seqs.filter, min_observed=1))
    cluster_counts = _select_cluster_counts(spec, observed)
    pipeline = _StudyPipeline(spec, observed, script, [], note_listener)
    for note in observed.notes[len(seqs.notes) :]:
        pipeline.add_note(note)
    with collect_warnings(pipeline.add_note):
        results = pipeline.find_types(cluster_counts, client)
        results = replace(results, seqs=seqs, patterns=pipeline.find_patterns(results.typology))
        if spec.checks:
            results = pipeline.add_robustness(results)
        return pipeline.add_covariate_tests(results)


def _resolve_covariates(spec: StudySpec, seqs: Sequences) -> tuple[Hashable, ...]:
    """Return the distinct column names that `spec.by` denotes."""
    seqs.people.validate_not_varying(list(spec.by), "by")
    columns = seqs.covariates.columns.tolist()
    names = tuple(dict.fromkeys(find_column(columns, name, "by") for name in spec.by))
    for name in names:
        with collect_warnings():  # the tests repeat these warnings
            category_count = len(seqs.people.group_by(name).labels)
        is_numeric = seqs.covariates[name].dtype.kind in "iuf"
        if category_count > spec.max_category_count and not is_numeric:
            raise LimitError(
                t"{Argument('by', name)} has {category_count:,} categories; a report shows "
                t"{spec.max_category_count}.",
                hint="Merge some.",
            )
    return names


def _select_cluster_counts(spec: StudySpec, seqs: Sequences) -> Sequence[int]:
    """Return the default numbers of types, with `spec.k` and its neighbours."""
    distinct_count = int(np.count_nonzero(seqs.distinct.weights))
    k = validate_cluster_count(2 if spec.k is None else spec.k, distinct_count, minimum=2)
    if k > spec.max_k:
        raise LimitError(
            t"{Argument('k', k)} is more than the {spec.max_k} types that a report shows.",
            hint="Lower it.",
        )
    stop = min(max(spec.max_default_k, k + 1), distinct_count) + 1
    if k <= spec.max_default_k + 1:
        return range(2, stop)
    return [*range(2, spec.max_default_k + 1), *range(k - 1, stop)]


def _get_normalization(d: Distances) -> Normalization | None:
    return cast(Normalization | None, d.normalize)


@dataclass(frozen=True, eq=False)
class _StudyPipeline:
    """The state that the steps share. `seqs` holds only the people with an observed state."""

    spec: StudySpec
    seqs: Sequences
    script: Script
    notes: list[str]
    note_listener: MessageListener | None

    @property
    def sample_size(self) -> float:
        return self.seqs.people.design.get_sample_size()

    def add_note(self, note: MessageLike) -> None:
        message = Message(note)
        if message in self.notes:
            return
        self.notes.append(message)
        if self.note_listener is not None:
            self.note_listener(message)

    def find_types(self, cluster_counts: Sequence[int], client: Any) -> StudyResults:
        """Cluster by PAM if the matrix of all pairs is affordable, and otherwise by CLARA."""
        spec = self.spec
        distinct_count = len(self.seqs.distinct)
        uses_matrix = distinct_count <= CLARA_SAMPLE_SIZE or (
            distinct_count <= spec.max_matrix_sequences
            and fits_in_memory(_BYTES_PER_PAIR * count_pairs(distinct_count))
        )
        call: Call[Any]
        if uses_matrix:
            d = spec.distance.compute_distances(self.script, self.seqs, client=client)
            call = Call(cluster.solutions, d, k=cluster_counts)
        else:
            d = spec.distance.compute_distances(self.script, self.seqs, store=False)
            call = Call(
                cluster.clara,
                self.seqs,
                self._bind_measure(d),
                k=cluster_counts,
                normalize=_get_normalization(d),
                seed=spec.seed,
                client=client,
            )
        solutions: cluster.Solutions = self.script.assign("solutions", call)
        selection = Call(solutions.best) if spec.k is None else Call(solutions.get, spec.k)
        results = StudyResults(
            specification=spec,
            seqs=self.seqs,
            distances=d,
            solutions=solutions,
            typology=self.script.assign("types", selection),
            script=self.script,
            notes=self.notes,
        )
        if results.is_sampled:
            self.add_note(
                f"With {distinct_count:,} distinct sequences, the types were found by CLARA in "
                "samples, and their quality is estimated. Everyone is assigned."
            )
        return results

    def find_patterns(self, typology: cluster.Typology) -> TypePatterns | None:
        """Compare the frequent patterns of spells across the types, in a sample of bounded size."""
        spec = self.spec
        seqs = self.seqs
        max_people = max(spec.min_pattern_people, spec.max_pattern_cells // len(seqs.times))
        max_people = min(max_people, spec.max_pattern_people)
        is_sampled = self.sample_size > max_people
        if is_sampled:
            sampling = Call(seqs.sample, max_people, seed=spec.seed)
            seqs = self.script.assign("pattern_sample", sampling)
        if typology.labels[seqs.ids[seqs.people.weights > 0]].nunique() < 2:
            self.add_note("Left out the types' patterns: their sample holds only one type.")
            return None
        conversion = Call(events.from_states, seqs, kind="state", missing=seqs.has_missing)
        spell_events = self.script.assign("events", conversion)
        mining = Call(
            events.frequent,
            spell_events,
            top=spec.pattern_count,
            max_length=spec.max_pattern_length,
        )
        patterns = self.script.assign("patterns", mining)
        comparison = Call(events.discriminant, patterns, typology)
        return TypePatterns(
            spell_events, self.script.assign("type_patterns", comparison), is_sampled
        )

    def add_robustness(self, results: StudyResults) -> StudyResults:
        """Return `results` with the bootstrap and the null model of the typology."""
        spec = self.spec
        d = results.distances
        limit = spec.robustness_sample_size
        # The null model's sequences are nearly all distinct, however few the data's are.
        if self.sample_size > 2 * limit or min(len(self.seqs.distinct), self.sample_size) > limit:
            d = self._sample_distances("d_checked", results, self.seqs, limit)
            results = replace(results, checked=limit)
            self.add_note(f"Robustness was judged on a random sample of {limit:,} people.")
        candidates = () if results.k_was_given else range(2, max(results.solutions.typologies) + 1)
        call = Call(
            cluster.robustness,
            d,
            len(results.typology),
            samples=spec.bootstrap_count,
            chosen_from=candidates,
            seed=spec.seed,
        )
        return replace(results, robustness=self._run_optional_step("robustness", call))

    def add_covariate_tests(self, results: StudyResults) -> StudyResults:
        """Return `results` with the ANOVAs, the logit, the multi-factor analysis and the tree."""
        spec = self.spec
        names = [name for name in spec.by if results.seqs.covariates[name].nunique() > 1]
        if not names:
            return results
        max_people = spec.test_sample_size if results.is_sampled else spec.max_exact_test_people
        uses_samples = self.sample_size > max_people
        permutations = spec.permutation_count if spec.checks else 0
        results = replace(
            results,
            anovas=self._run_anovas(results, names, permutations, uses_samples),
            logit=self._fit_logit(results.typology, names),
        )

        needs_multifactor = len(names) > 1 or not results.anovas
        d = results.distances
        complete_distances = None
        if uses_samples and needs_multifactor:
            complete_cases = self._select_complete_cases(names)
            if complete_cases is not None:
                count = min(complete_cases.people.design.count_people(), spec.test_sample_size)
                complete_distances = self._sample_distances(
                    "d_complete", results, complete_cases, count
                )
                results = replace(results, complete=count)
        if uses_samples and (spec.checks or (needs_multifactor and complete_distances is None)):
            d = self._sample_distances("d_tested", results, self.seqs, spec.test_sample_size)
            results = replace(results, tested=spec.test_sample_size)
        if needs_multifactor:
            call = Call(
                discrepancy.multifactor,
                d if complete_distances is None else complete_distances,
                names,
                permutations=permutations,
                seed=spec.seed,
            )
            results = replace(results, multifactor=self._run_optional_step("multifactor", call))
        if spec.checks:
            results = replace(results, tree=self._grow_tree(d, names))
        return results

    def _run_anovas(
        self, results: StudyResults, names: list[Hashable], permutations: int, uses_samples: bool
    ) -> dict[Hashable, discrepancy.Anova]:
        anovas = {}
        for number, name in enumerate(names, 1):
            if self.spec.is_continuous(results.seqs.covariates[name]):
                continue
            call = Call(
                discrepancy.anova,
                results.distances,
                name,
                permutations=permutations,
                seed=self.spec.seed,
                exact=False if uses_samples else None,
            )
            if anova := self._run_optional_step(f"anova_{number}", call):
                anovas[name] = anova
        return anovas

    def _fit_logit(
        self, typology: cluster.Typology, names: list[Hashable]
    ) -> regression.Logit | None:
        seqs = self.seqs
        limit = self.spec.max_logit_rows
        if self.sample_size > limit and len(seqs.covariates[names].drop_duplicates()) > limit:
            seqs = self.script.inline(Call(seqs.sample, limit, seed=self.spec.seed))
            self.add_note(f"The logit was fitted to a random sample of {limit:,} people.")
        return self._run_optional_step("logit", Call(regression.logit, seqs, typology, names))

    def _grow_tree(self, d: Distances, names: list[Hashable]) -> trees.DiscrepancyTree | None:
        call = Call(
            trees.discrepancy,
            d,
            names,
            max_depth=self.spec.tree_max_depth,
            min_share=self.spec.tree_min_node_proportion,
            alpha=self.spec.tree_alpha,
            permutations=self.spec.permutation_count,
            seed=self.spec.seed,
        )
        return self._run_optional_step("tree", call)

    def _select_complete_cases(self, names: list[Hashable]) -> Sequences | None:
        """Return the complete cases, of which a sample of all people might hold very few.

        Return None if all people are complete, or none with a positive weight is.
        """
        covariates = self.seqs.covariates
        is_complete = find_complete_rows(covariates, names)
        if is_complete.all() or not self.seqs.people.weights[is_complete].any():
            return None
        missing_texts = {}
        for name in names:
            values = covariates[name][~find_complete_rows(covariates, [name])].dropna()
            if len(values):
                missing_texts[name] = values.unique().tolist()
        columns = f"seqs.covariates[{names!r}]"
        mask = f"{columns}.notna()"
        if missing_texts:
            mask = f"({mask} & ~{columns}.isin({missing_texts!r}))"
        return self.script.record("complete", f"seqs[{mask}.all(axis=1)]", self.seqs[is_complete])

    def _sample_distances(
        self, variable: str, results: StudyResults, seqs: Sequences, sample_size: int
    ) -> Distances:
        """Return the distances within a random sample of `seqs`, by the study's measure."""
        sample = self.script.inline(Call(seqs.sample, sample_size, seed=self.spec.seed))
        d = results.distances
        call = Call(distances, sample, self._bind_measure(d), normalize=_get_normalization(d))
        return self.script.assign(variable, call)

    def _bind_measure(self, d: Distances) -> Any:
        """Return the measure of `d`, whose data-dependent settings are fitted to all people."""
        return self.script.bind("d.measure", d.measure)

    def _run_optional_step[R](self, variable: str, call: Call[R]) -> R | None:
        """Run `call`. If the data do not permit it, add a note and return None."""
        try:
            return self.script.assign(variable, call)
        except LifecourseError as error:
            self.add_note(t"Left out {get_public_name(call.function)}. {error.message}")
            return None
