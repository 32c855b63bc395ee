"""Benchmarks of scoring and highlights. Run `python -m benchmarks.screening --help` from the repository root."""

import click

from benchmarks.screening.faithfulness import measure_faithfulness
from benchmarks.screening.highlights import benchmark_highlights, benchmark_highlights_baseline
from benchmarks.screening.in_app import benchmark_live_posts, benchmark_upload
from benchmarks.screening.report import print_report
from benchmarks.screening.scoring import benchmark_score, benchmark_score_baseline, compare_scorers

click.Group(
    help="Each command except `compare` and `report` adds its figures to the file that --results names.",
    commands=[
        compare_scorers,
        benchmark_score,
        benchmark_score_baseline,
        benchmark_highlights,
        benchmark_highlights_baseline,
        measure_faithfulness,
        benchmark_upload,
        benchmark_live_posts,
        print_report,
    ],
)()
