"""The paper's comparison of models, and its report. This package uses neither the database nor the web layer."""
