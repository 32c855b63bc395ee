"""Compares the period report and the dashboard with an independent count, over random moderation histories.

The expected figures come from the operations that succeeded. They read no counter, log entry or decision row.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from itertools import count

from hypothesis import HealthCheck, Phase, given, note, settings
from hypothesis import strategies as st
from time_machine import travel

from app.audit.enums import AuditEvent
from app.audit.report import build_period_report
from app.classifier.labels import SHORT_TITLES, SIGNAL_BY_FLAG, SIGNAL_TITLES
from app.core.clock import get_utc_now
from app.core.errors import ConflictError
from app.insights.dashboard import build_dashboard
from app.policy.service import save_policy
from app.privacy.deletion import delete_posts
from app.review.cases.service import flag_manually
from app.review.claims.service import claim_case
from app.review.decisions.escalation import cancel_escalation, record_escalation
from app.review.decisions.schemas import DecisionInput
from app.review.decisions.service import record_decision
from app.review.decisions.tasks import undo_last_action
from app.review.decisions.undo import reopen_decided_case
from app.review.enums import DecisionAction
from app.review.policy import SecondReviewSettings
from tests.support.cases import make_case

STEP_COUNT = 50
STEP_MINUTES = (6, 6, 30, 90, 600)  # Each exceeds the duration of a claim.
# The lane and flag of a case, least severe first, with the row of the dashboard that has its time target.
TARGET_TITLES = {
    ("unreadable", None): "Unreadable",
    ("review", "stress"): "Review",
    ("review", "suicide"): "Possible risk",
    ("urgent", "threat"): "Urgent",
    ("urgent", "suicide"): "Urgent",
}
TIERS = list(TARGET_TITLES)
CLEARED = ("clear", None)
TARGET_MINUTES = {"Urgent": 15, "Possible risk": 60, "Review": 24 * 60, "Unreadable": 4 * 60}
LABELS = ("none", "suicide", "threat", "stress")
REPORT_MEASURES = (
    *("queued", "escalated", "undone", "reopened", "overturned"),
    *("decided:confirm", "decided:dismiss", "decided:recategorize"),
)


@dataclass
class ExpectedCase:
    id: int
    verdict: tuple  # The model's lane and flag.
    tier: tuple  # The current lane and flag.
    opened_at: datetime
    label: str | None = None  # That of the current decision.
    decision_facts: list = field(default_factory=list)
    escalation_fact: tuple | None = None
    reopened_label: str | None = None
    undone_labels: list = field(default_factory=list)  # Pairs of actor name and label.

    @property
    def category(self):
        return SHORT_TITLES.get(self.tier[1], "No flag")

    @property
    def is_open(self):
        return self.tier != CLEARED and self.label is None


class History:
    """Applies random operations. `facts` holds one `(day, figure, row, column)` for each unit that a page counts."""

    def __init__(self, db, rng, moderators, admin):
        self.db, self.rng, self.moderators, self.admin = db, rng, moderators, admin
        self.cases, self.facts, self.last_actor = {}, [], admin

    def run_step(self):
        cases = list(self.cases.values())
        open_cases = [case for case in cases if case.is_open]
        decided_cases = [case for case in cases if case.label]
        choices = [  # Operation, weight and candidate cases.
            (self.screen_post, 3 if len(cases) < 4 else 0, [None]),
            (self.decide_case, 6, open_cases),
            (self.undo_action, 3, [None]),
            (self.reopen_case, 2, decided_cases),
            (self.submit_second_review, 3, decided_cases),
            (self.escalate_case, 1.5, open_cases + decided_cases),
            (self.end_escalation, 0.5, open_cases + decided_cases),
            (self.flag_case, 3, [case for case in cases if not case.label]),
            (self.erase_post, 1, cases),
        ]
        weights = [weight if candidates else 0 for _, weight, candidates in choices]
        [(operation, _, candidates)] = self.rng.choices(choices, weights)
        case, actor = self.rng.choice(candidates), self.rng.choice([*self.moderators, self.admin])
        try:
            operation(case, actor)
            self.db.commit()
            note(f"{get_utc_now()} {operation.__name__} {actor.name} {case}")
        except ConflictError:
            self.db.rollback()

    def add_fact(self, *key):
        self.facts.append(fact := (get_utc_now().date(), *key))
        return fact

    def screen_post(self, _case, _actor):
        verdict = self.rng.choice([*TIERS, CLEARED, CLEARED])
        case_id = make_case(self.db, lane=verdict[0], flag=verdict[1])
        self.cases[case_id] = ExpectedCase(case_id, verdict, verdict, get_utc_now())
        self.add_fact("posts", get_utc_now().date(), "Posts")
        self.facts += build_queued_facts(self.cases[case_id])

    def flag_case(self, case, actor):
        tier = self.rng.choice(TIERS[1:])
        flag_manually(self.db, actor, case.id, tier[1], lane=tier[0])
        if case.tier == CLEARED or TIERS.index(tier) > TIERS.index(case.tier):
            self.remove_facts(build_queued_facts(case))
            if TARGET_TITLES.get(case.tier) != TARGET_TITLES[tier]:
                case.opened_at = get_utc_now()
            case.tier = tier
            self.facts += build_queued_facts(case)

    def decide_case(self, case, actor):
        label, flag, (model_lane, model_flag) = self.rng.choice(LABELS), case.tier[1], case.verdict
        record_decision(self.db, actor, case.id, DecisionInput(DecisionAction.RECATEGORIZE, label))
        action, column = get_action_and_column(flag, label)
        target_title = TARGET_TITLES[case.tier]
        keys = [("report", case.category, f"decided:{action}"), ("time-to-decision", target_title, "Decided")]
        if get_utc_now() - case.opened_at > timedelta(minutes=TARGET_MINUTES[target_title]):
            keys.append(("time-to-decision", target_title, "Late"))
        labels_by_others = [undone_label for name, undone_label in case.undone_labels if name != actor.name]
        if (case.reopened_label or [label, *labels_by_others][-1]) != label:
            keys.append(("report", case.category, "overturned"))
        if flag:
            keys.append(("confirmed-by-flag", case.category, column))
        if flag and action == "recategorize":
            keys.append(("recategorized", (case.category, SHORT_TITLES[label]), "Posts"))
        if model_flag:
            keys.append(("confirmed-by-version", "test-model", get_action_and_column(model_flag, label)[1]))
            keys.append(("calibration", SIGNAL_TITLES[SIGNAL_BY_FLAG[model_flag]], "Decided"))
        if model_lane != "unreadable":
            keys.append(("agreement", "Moderators and the model", label == (model_flag or "none")))
        case.label, case.decision_facts = label, [self.add_fact(*key) for key in keys]
        self.last_actor = actor

    def undo_action(self, _case, _actor):
        result = undo_last_action(self.db, self.last_actor)
        case = self.cases[result.case_id]
        if result.kind == "escalation":
            self.remove_facts([case.escalation_fact])
        else:
            case.undone_labels.append((self.last_actor.name, case.label))
            self.revert_decision(case, "undone")

    def reopen_case(self, case, _actor):
        reopen_decided_case(self.db, self.admin, case.id)
        case.reopened_label = case.label
        self.revert_decision(case, "reopened")

    def submit_second_review(self, case, _actor):
        if reviewer := next((actor for actor in self.moderators if claim_case(self.db, actor, case.id)), None):
            label = self.rng.choice([case.label, self.rng.choice(LABELS)])
            record_decision(self.db, reviewer, case.id, DecisionInput(DecisionAction.RECATEGORIZE, label))
            self.add_fact("agreement", "Between moderators", label == case.label)
            if label != case.label:
                self.add_fact("report", case.category, "escalated")

    def escalate_case(self, case, _actor):
        self.last_actor = self.rng.choice(self.moderators)
        record_escalation(self.db, self.last_actor, case.id)
        case.escalation_fact = self.add_fact("report", case.category, "escalated")

    def end_escalation(self, case, _actor):
        cancel_escalation(self.db, self.admin, case.id)

    def erase_post(self, case, _actor):
        delete_posts(self.db, AuditEvent.ERASURE, self.admin.name, [case.id], "post")
        del self.cases[case.id]

    def revert_decision(self, case, measure):
        self.remove_facts(case.decision_facts)
        self.add_fact("report", case.category, measure)
        case.label = None

    def remove_facts(self, facts):
        for fact in facts:
            self.facts.remove(fact)

    def count_expected(self, first_day):
        counts = Counter(tuple(key) for day, *key in self.facts if day >= first_day)
        return counts + Counter(
            ("waiting", TARGET_TITLES[case.tier], "Waiting") for case in self.cases.values() if case.is_open
        )


def build_queued_facts(case):
    if case.tier == CLEARED:
        return []
    day, signal_title = case.opened_at.date(), SIGNAL_TITLES.get(SIGNAL_BY_FLAG.get(case.tier[1]), "No flag")
    return [(day, "report", case.category, "queued"), (day, "flags", day, signal_title)]


def get_action_and_column(flag, label):
    if label == "none":
        return "dismiss", "Dismissed"
    return ("confirm", "Confirmed") if label == flag else ("recategorize", "Re-categorized")


def count_actual(db, actor, first_day):
    """Read both pages' figures, under the keys of `History.count_expected`."""
    counts = Counter()
    for stats in build_period_report(db, first_day, None).categories:
        counts.update({("report", stats.title, measure): stats.counts[measure] for measure in REPORT_MEASURES})
    figures = build_dashboard(db, actor, (get_utc_now().date() - first_day).days + 1).figures
    action_columns = ("Confirmed", "Re-categorized", "Dismissed")
    columns_by_figure = {
        "waiting": ("Waiting",),
        "time-to-decision": ("Decided", "Late"),
        "posts": ("Posts",),
        "flags": (*SIGNAL_TITLES.values(), "No flag"),
        "confirmed-by-flag": action_columns,
        "confirmed-by-version": action_columns,
        "calibration": ("Decided",),
    }
    for name, column_titles in columns_by_figure.items():
        for row in figures[name].rows:
            for column, cell in zip(figures[name].columns, row, strict=True):
                if column.title in column_titles:
                    counts[name, row[0], column.title] += cell
    for flag_title, label_title, post_count in figures["recategorized"].rows:
        counts["recategorized", (flag_title, label_title), "Posts"] = post_count
    for title, case_count, agreement, _ in figures["agreement"].rows:
        counts["agreement", title, True] = round(case_count * agreement)
        counts["agreement", title, False] = round(case_count * (1 - agreement))
    return {key: value for key, value in counts.items() if value}


def test_report_and_dashboard_match_an_independent_count(db, moderator, other_moderator, admin):
    save_policy(db, admin.name, SecondReviewSettings(other_percent=100))
    db.commit()
    # Examples share the database, so each runs in its own year, and across the end of a month.
    start_times = (datetime(year, 1, 29, tzinfo=UTC) for year in count(2030))

    @settings(max_examples=10, phases=[Phase.generate], suppress_health_check=[HealthCheck.too_slow])
    @given(st.randoms(use_true_random=True))
    def check_history(rng):
        history, start_time = History(db, rng, [moderator, other_moderator], admin), next(start_times)
        with travel(start_time, tick=False) as clock:
            try:
                for _ in range(STEP_COUNT):
                    clock.shift(timedelta(minutes=rng.choice(STEP_MINUTES)))
                    history.run_step()
                for first_day in (date(start_time.year, 1, 1), get_utc_now().date() - timedelta(days=1)):
                    assert count_actual(db, admin, first_day) == dict(history.count_expected(first_day))
            finally:
                db.rollback()
                delete_posts(db, AuditEvent.ERASURE, admin.name, list(history.cases), "post")
                db.commit()

    check_history()
