"""A made-up stream of card payments, some of them fraud."""

import numpy as np
import pandas as pd

WORDS = [a + b + c for a in "bdfgklmprst" for b in "aeiou" for c in "lnrs"]


def payments(count: int, merchants: int, seed: int = 0) -> pd.DataFrame:
    """Fraud goes with a tenth of the merchants, large amounts, one word, and bursts on a card."""
    rng = np.random.default_rng(seed)
    times, cards = rng.exponential(30, count).cumsum(), rng.integers(count // 15, size=count)
    burst = np.zeros(count, bool)
    for start in rng.integers(count - 12, size=count // 150):
        rows = start + np.array([3, 6, 9])
        cards[rows], burst[rows] = cards[start], True
    popularity = 1 / (20 + np.arange(merchants))
    merchant = rng.choice(merchants, count, p=popularity / popularity.sum())
    risky, gift = rng.random(merchants) < 0.1, rng.random(count) < 0.05
    amount = rng.lognormal(3, 1, count).round(2)
    odds = -4.5 + 3 * risky[merchant] + 0.6 * (np.log(amount) - 3) + 2 * gift + 4 * burst
    memos = [" ".join(each) for each in rng.choice(WORDS, (count, 4))]
    return pd.DataFrame(
        {
            "time": pd.to_datetime(1_700_000_000 + times.round(), unit="s"),
            "card": [f"c{each}" for each in cards],
            "merchant": [f"m{each}" for each in merchant],
            "amount": amount,
            "memo": [
                memo + " voucher" * each for memo, each in zip(memos, gift.tolist(), strict=True)
            ],
            "fraud": rng.random(count) < 1 / (1 + np.exp(-odds)),
        }
    )
