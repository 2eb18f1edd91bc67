"""Recognizes phonemes from frames of speech with softmax regression, on speakers it never heard.

Usage: python examples/phonemes.py PHONEME_CSV

The file is the phoneme set of Hastie, Tibshirani and Friedman's "The Elements of Statistical
Learning", taken from TIMIT. A row has the log-periodogram of one frame (x.1 to x.256), its phoneme
(g), and a speaker whose name begins with "train" or "test". It may be gzipped.
"""

import sys
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import GridSearchCV, GroupKFold

import hamsi

ALPHAS = [0.01, 0.1, 1.0, 10.0]


@dataclass(frozen=True)
class Frames:
    """Frames of speech, each with its phoneme and its speaker."""

    spectra: np.ndarray
    phonemes: np.ndarray
    speakers: np.ndarray


def read_frames(path: str) -> tuple[Frames, Frames]:
    """The training speakers' frames, and the test speakers'."""
    table = np.loadtxt(path, dtype=str, delimiter=",", quotechar='"')
    names, cells = table[0].tolist(), table[1:]
    spectra = cells[:, [name.startswith("x.") for name in names]].astype(float)
    phonemes = cells[:, names.index("g")]
    # In "train.dr1.mcpm0.sa1", the last part names the sentence.
    speakers = np.array([name.rsplit(".", 1)[0] for name in cells[:, names.index("speaker")]])
    training = np.char.startswith(speakers, "train")
    train, test = (Frames(spectra[r], phonemes[r], speakers[r]) for r in (training, ~training))
    return train, test


def fit(train: Frames) -> hamsi.SoftmaxRegression:
    """Choose alpha on folds that share no speaker, since one voice's frames are alike."""
    search = GridSearchCV(
        hamsi.SoftmaxRegression(), {"alpha": ALPHAS}, scoring="neg_log_loss", cv=GroupKFold(3)
    )
    search.fit(train.spectra, train.phonemes, groups=train.speakers)
    best: hamsi.SoftmaxRegression = search.best_estimator_
    return best


def main(path: str) -> None:
    """Print the accuracy on the test speakers, and which phonemes are taken for which."""
    train, test = read_frames(path)
    model = fit(train)
    heard = model.predict(test.spectra)
    print(f"Trained on {len(train.phonemes):,} frames, with alpha {model.alpha:g}")
    print(
        f"Accuracy on {len(heard):,} frames of new speakers: {np.mean(heard == test.phonemes):.1%}"
    )
    print("\nsaid \\ heard" + "".join(f"{name:>6}" for name in model.classes_))
    counts = confusion_matrix(test.phonemes, heard, labels=model.classes_)
    for name, row in zip(model.classes_, counts, strict=True):
        print(f"{name:<12}" + "".join(f"{count:>6}" for count in row))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
