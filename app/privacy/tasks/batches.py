"""The job that empties a batch after an admin has cancelled or deleted it."""

from sqlalchemy import select

from app.batches.enums import BatchState
from app.batches.models import Batch
from app.batches.service import finish_removal
from app.batches.uploads import remove_upload
from app.core.db import begin_transaction
from app.privacy.batch_removal import (
    delete_next_resubmissions,
    list_next_post_ids,
    remove_cancelled_posts,
    remove_deleted_posts,
)
from app.privacy.tasks.deletion import lock_for_deletion


def delete_next_batch_chunk() -> bool:
    """Process one chunk of the oldest stopped batch. Return whether there was such a batch."""
    with begin_transaction() as db:
        batch = db.scalar(select(Batch).where(Batch.stopped_by.is_not(None)).order_by(Batch.id).limit(1))
        if batch is None:
            return False
        is_deleting = batch.state == BatchState.DELETING
        post_ids = list_next_post_ids(db, batch)
        if is_deleting and not post_ids and delete_next_resubmissions(db, batch.id):
            return True
    if post_ids:
        with lock_for_deletion(post_ids) as db:
            (remove_deleted_posts if is_deleting else remove_cancelled_posts)(db, batch, post_ids)
        return True
    remove_upload(batch.id)
    with begin_transaction() as db:
        finish_removal(db, batch)
    return True
