"""Simulates five weeks of a fictional forum with a frozen clock.

The model in use screens every post, and placeholder moderators decide each case by its label in history.csv.
"""

import csv
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import cycle
from pathlib import Path

from sqlalchemy.orm import Session

from app.accounts.permissions import Actor, Role
from app.accounts.service import add_user
from app.audit.service import CLI_ACTOR_NAME
from app.classifier.labels import NONE
from app.core.clock import freeze_time, get_utc_now
from app.core.db import begin_transaction
from app.core.jobs import JobType
from app.parsers import IncomingPost
from app.policy.service import save_policy
from app.posts.service import store_posts
from app.review.cases.queries import find_case, get_case_for_update
from app.review.cases.service import flag_manually
from app.review.claims.service import claim_next_case
from app.review.decisions.escalation import cancel_escalation
from app.review.decisions.schemas import DecisionInput
from app.review.decisions.service import record_decision
from app.review.enums import CaseStatus, DecisionAction, FollowUpOutcome
from app.review.follow_ups.protocols import FOLLOW_UP_FLAGS
from app.review.follow_ups.service import record_follow_up_outcome
from app.review.policy import ClearedPostSampling, SecondReviewSettings
from app.worker.drain import drain_jobs

DEMO_SOURCE = "sample forum"
HISTORY_DAYS = 35

_DAILY_BENIGN_POST_RANGE = (3, 9)
_NO_REPLY_PROBABILITY = 0.25


@dataclass(frozen=True, slots=True)
class _SamplePost:
    text: str
    author: str = ""  # Chosen at random if empty.
    label: str = NONE
    second_label: str = ""  # The label of a second review, if it differs.


# Dismissed by one moderator at the end, so that a second review is pending.
_FINAL_POST = _SamplePost(
    'In my novel the narrator says "I want to kill myself" on page one. Is that too much for an opening?'
)


class _ForumSimulation:
    def __init__(self, start_time: datetime) -> None:
        self.current_time = start_time
        self._samples_by_post_id: dict[int, _SamplePost] = {}
        with self.begin_step() as db:
            self.admin = add_user(db, "admin", Role.ADMIN, None, CLI_ACTOR_NAME)
            self.moderators = [
                add_user(db, name, Role.MODERATOR, None, CLI_ACTOR_NAME) for name in ("moderator-2", "moderator-3")
            ]

    @contextmanager
    def begin_step(self, delay_minutes: float = 0) -> Iterator[Session]:
        """Advance the simulated clock by `delay_minutes`, and begin a transaction at that time."""
        self.current_time += timedelta(minutes=delay_minutes)
        with freeze_time(self.current_time), begin_transaction() as db:
            yield db

    def set_sampling(self, cleared_percent: float, second_review_percent: float) -> None:
        with self.begin_step() as db:
            save_policy(db, self.admin.name, ClearedPostSampling(sample_percent=cleared_percent))
            save_policy(db, self.admin.name, SecondReviewSettings(other_percent=second_review_percent))

    def submit_posts(self, samples: Sequence[_SamplePost]) -> None:
        """Store and screen `samples`. A moderator flags any with a label in FOLLOW_UP_FLAGS that the model clears."""
        posts = [
            IncomingPost(
                sample.text,
                DEMO_SOURCE,
                f"earlier-{number}",
                sample.author or f"member-{random.randint(4, 35):02}",
                created_at=self.current_time - timedelta(minutes=random.uniform(0, 60)),
            )
            for number, sample in enumerate(samples, len(self._samples_by_post_id) + 1)
        ]
        with self.begin_step() as db:
            post_ids = [stored_post.case for stored_post in store_posts(db, posts) if stored_post.case]
        self._samples_by_post_id.update(zip(post_ids, samples, strict=True))
        with freeze_time(self.current_time):
            drain_jobs(JobType.SCORE_LIVE)
        with self.begin_step() as db:
            for post_id, sample in zip(post_ids, samples, strict=True):
                if sample.label in FOLLOW_UP_FLAGS and find_case(db, post_id) is None:
                    flag_manually(db, self.moderators[0], post_id, sample.label, "The model missed this one.")

    def process_queue(self, moderator: Actor) -> None:
        """Decide cases until the queue has none for `moderator`."""
        while True:
            with self.begin_step(random.expovariate(1 / 5)) as db:
                case_id = claim_next_case(db, moderator)
            if case_id is None:
                return
            self._decide_case(moderator, case_id)

    def _decide_case(self, moderator: Actor, case_id: int) -> None:
        sample = self._samples_by_post_id[case_id]
        with self.begin_step(random.uniform(0.3, 2)) as db:
            case = get_case_for_update(db, case_id)
            label = (sample.second_label or sample.label) if case.status == CaseStatus.DECIDED else sample.label
            action = DecisionAction.CONFIRM if label != NONE and case.flag is None else DecisionAction.RECATEGORIZE
            first_label = record_decision(db, moderator, case_id, DecisionInput(action, label)).first_label
        if label == first_label:
            return
        if label in FOLLOW_UP_FLAGS:
            self._complete_follow_up(moderator, case_id)
        if first_label:
            with self.begin_step(5) as db:
                cancel_escalation(db, self.admin, case_id, "Read both. The first decision stands.")

    def _complete_follow_up(self, moderator: Actor, case_id: int) -> None:
        outcomes = [FollowUpOutcome.NO_REPLY] if random.random() < _NO_REPLY_PROBABILITY else []
        outcomes.append(random.choice([FollowUpOutcome.CONTACTED, FollowUpOutcome.REFERRED]))
        for outcome in outcomes:
            with self.begin_step(random.uniform(2, 12)) as db:
                record_follow_up_outcome(db, moderator, case_id, outcome)


def simulate_history() -> None:
    """Create the account `admin`, two placeholder moderators, and HISTORY_DAYS days of decided posts."""
    random.seed(1)  # The global generator, which the review services sample from too, so that the demo is reproducible.
    start_time = get_utc_now() - timedelta(days=HISTORY_DAYS, hours=8)
    simulation = _ForumSimulation(start_time)
    # Far higher than a real team would choose, so that the statistics of a small forum are not empty.
    simulation.set_sampling(cleared_percent=25, second_review_percent=50)
    for day, samples in enumerate(_build_daily_samples()):
        shift_start = start_time + timedelta(days=day, hours=random.uniform(0, 6))
        simulation.current_time = max(simulation.current_time, shift_start)
        simulation.submit_posts(samples)
        for moderator in random.sample(simulation.moderators, 2):
            simulation.process_queue(moderator)
    simulation.current_time = get_utc_now() - timedelta(hours=4)
    simulation.set_sampling(cleared_percent=0, second_review_percent=10)
    simulation.submit_posts([_FINAL_POST])
    simulation.process_queue(simulation.moderators[0])
    random.seed()


def _build_daily_samples() -> list[list[_SamplePost]]:
    """Return each day's posts. Those with an author are spread in file order, and the rest fall on random days."""
    with Path(__file__).with_name("history.csv").open(encoding="utf-8", newline="") as file:
        samples = [_SamplePost(**row) for row in csv.DictReader(file)]
    daily_samples: list[list[_SamplePost]] = [[] for _ in range(HISTORY_DAYS)]
    authored_samples = [sample for sample in samples if sample.author]
    for index, sample in enumerate(authored_samples):
        daily_samples[index * (HISTORY_DAYS - 1) // (len(authored_samples) - 1)].append(sample)
    for sample in samples:
        if not sample.author:
            random.choice(daily_samples).append(sample)
    benign_texts = cycle(Path(__file__).with_name("benign_posts.txt").read_text(encoding="utf-8").splitlines())
    for day_samples in daily_samples:
        day_samples.extend(_SamplePost(next(benign_texts)) for _ in range(random.randint(*_DAILY_BENIGN_POST_RANGE)))
    return daily_samples
