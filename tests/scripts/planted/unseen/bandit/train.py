"""Trains a reward model for a contextual bandit and plays it against new visitors."""

import numpy as np
from agent import Agent


def main():
    rng = np.random.default_rng(22)
    payoff = rng.normal(size=(12, 4)).astype("float32")
    logged = rng.normal(size=(4096, 12)).astype("float32")
    agent = Agent(features=12, arms=4)
    agent.learn(logged, logged @ payoff)

    reward = 0.0
    for visitor in rng.normal(size=(210, 12)).astype("float32"):
        reward += float(visitor @ payoff[:, agent.act(visitor)])
    print(f"total reward {reward:.1f}")


if __name__ == "__main__":
    main()
