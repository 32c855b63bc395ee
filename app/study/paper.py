"""The settings and published figures of "A Machine Learning Approach for Detection of Mental Health Conditions and
Cyberbullying from Social Media"."""

from app.classifier.labels import LABELS

TEST_FRACTION = 0.2
TEST_SIZE = 6000
CLASS_SIZE = 2400
FOLD_COUNT = 5
MAX_TOKENS = 128
LEARNING_RATE = 2e-5
ENCODER = "google-bert/bert-base-uncased"
MENTAL_BERT = "mental/mental-bert-base-uncased"
MENTAL_ROBERTA = "mental/mental-roberta-base"
MODERN_BERT = "answerdotai/ModernBERT-base"
BASES = (ENCODER, MENTAL_BERT, MENTAL_ROBERTA, MODERN_BERT)

TEST_CLASS_COUNTS = dict(zip(LABELS, (2557, 80, 55, 50, 20, 175, 172, 167, 175, 2549), strict=True))

# Accuracy and macro F1, by model and balancing. `full` is from Tables 2 and 3, and `downsampled` from 7 and 9.
PUBLISHED_METRICS = {
    "tfidf-logreg": {"full": (0.82, 0.67), "downsampled": (0.82, 0.67)},
    "tfidf-svm": {"full": (0.80, 0.64), "downsampled": (0.81, 0.64)},
    "frozen-logreg": {"full": (0.75, 0.55), "downsampled": (0.75, 0.55)},
    "frozen-rnn": {"full": (0.68, 0.53), "downsampled": (0.78, 0.58)},
    "frozen-dnn": {"full": (0.77, 0.58), "downsampled": (0.72, 0.55)},
    ENCODER: {"full": (0.87, 0.70), "downsampled": (0.89, 0.71)},
    MENTAL_BERT: {"full": (0.92, 0.76), "downsampled": (0.90, 0.73)},
    MENTAL_ROBERTA: {"full": (0.88, 0.70), "downsampled": (0.89, 0.73)},
    MODERN_BERT: {"full": (0.89, 0.71), "downsampled": (0.88, 0.69)},
}
