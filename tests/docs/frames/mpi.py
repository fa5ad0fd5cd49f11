import numpy as np

np.save("base.npy", np.random.default_rng(0).random((1200, 8), np.float32))
own_targets = np.ones((1200, 1))
