"""The model for commands that also work without an installation: `screener score` and `screener model evaluate`."""

from collections.abc import Callable

from app.classifier.model import Classifier
from app.classifier.model_directory import load_classifier
from app.core.settings import get_settings


def load_installed_model(print_notice: Callable[[str], object], *, is_untuned: bool = False) -> Classifier:
    """Return the model with the installation's tuned thresholds and heads, if there is a database that holds any.

    `print_notice` is told if tuning is applied, or cannot be read. The database is neither created nor migrated.
    """
    settings = get_settings()
    has_database = settings.database_url is not None or (settings.data_dir.expanduser() / "screener.db").exists()
    if is_untuned or not has_database:
        return load_classifier(settings.model)

    # Imported here, because they would slow the start of a command that has no database.
    from sqlalchemy.exc import DBAPIError

    from app.screenings.active_model import get_active_model, get_base_model

    try:
        model = get_active_model()
    except DBAPIError as error:
        cause = str(error.orig).splitlines()[0]
        print_notice(f"Any tuned thresholds and heads are ignored, because the database cannot be read: {cause}")
        return get_base_model()
    if model.version != get_base_model().version:
        print_notice(f"Using this installation's tuned model, {model.version}. Add --untuned for the model as shipped.")
    return model
