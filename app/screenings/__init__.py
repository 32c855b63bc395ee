"""The active model, stored screenings and the screening pipeline."""
