"""Runs pending jobs in the calling thread, without a worker."""

from app.core.jobs import JobType
from app.worker.registry import build_job_registry


def drain_jobs(*job_types: JobType) -> None:
    """Run jobs of `job_types`, or of every type if none is given, until none is due."""
    registry = build_job_registry(should_stop=lambda: False)
    jobs = [job for job_type, job in registry.items() if job_type in job_types or not job_types]
    while any(job.run() for job in jobs):
        pass
