"""Wu and Luo's blocked Gibbs sampler (supplement S7), dense and literal."""

import numpy as np
from scipy.special import gammaln, log_ndtr, logsumexp


class Oracle:
    """Keeps every latent variable. Needs priors with a fixed gamma and fixed dropout levels."""

    def __init__(self, counts, subject, size, states, subgroups, bounds, priors, rng):
        self.x, self.subject, self.size = counts, subject, size[:, None]
        self.c, self.s, self.p, self.rng = states.copy(), subgroups.copy(), priors, rng
        (self.n_types, self.n_subgroups), n_genes = bounds, counts.shape[1]
        self.y, self.theta = counts.copy(), np.log((counts + 0.5) / self.size)
        self.mu = np.tile(self.theta.mean(axis=0), (self.n_types, 1))
        self.beta, self.sigma2 = np.zeros((self.n_subgroups, n_genes)), self.theta.var(axis=0)
        self.centre = np.array([[priors.dropout_intercept_centre], [priors.dropout_slope_centre]])
        self.lam = np.repeat(self.centre, n_genes, axis=1)
        self.mu_prior, self.beta_prior, self.alpha = (0.0, 4.0), (0.0, 1.0), 1.0
        self.sticks = 1 / np.arange(self.n_types, 1, -1)
        self.log_pi = np.full((self.n_subgroups, self.n_types), -np.log(self.n_types))
        self.log_phi = np.full(self.n_subgroups, -np.log(self.n_subgroups))

    def sweep(self, *, labels=True):
        self._latent_values()
        self._dropout()
        self._effects()
        if labels:
            self._labels()
        self._weights()

    def _accept(self, log_ratio):
        return np.log(self.rng.random(np.shape(log_ratio))) < log_ratio

    def _latent_values(self):
        mean = self.mu[self.c] + self.beta[self.s[self.subject]]

        def log_density(theta):
            return (
                self.y * theta - self.size * np.exp(theta) - (theta - mean) ** 2 / 2 / self.sigma2
            )

        proposed = self.theta + 0.5 * self.rng.standard_normal(mean.shape)
        accepted = self._accept(log_density(proposed) - log_density(self.theta))
        self.theta = np.where(accepted, proposed, self.theta)

        def log_lost(y):
            return np.where(y > 0, log_ndtr(self.lam[0] + self.lam[1] * np.log2(y + 1)), 0)

        proposed = self.rng.poisson(self.size * np.exp(self.theta))
        accepted = (self.x == 0) & self._accept(log_lost(proposed) - log_lost(self.y))
        self.y = np.where(accepted, proposed, self.y)

    def _dropout(self):
        variances = np.array([[self.p.dropout_intercept_variance], [self.p.dropout_slope_variance]])
        sign, log_count = np.where(self.x > 0, -1, 1), np.log2(self.y + 1)

        def log_density(lam):
            terms = log_ndtr(sign * (lam[0] + lam[1] * log_count)) * (self.y > 0)
            return terms.sum(axis=0) - ((lam - self.centre) ** 2 / 2 / variances).sum(axis=0)

        proposed = self.lam + 0.08 * self.rng.standard_normal(self.lam.shape)
        accepted = (proposed[1] < 0) & self._accept(log_density(proposed) - log_density(self.lam))
        self.lam = np.where(accepted, proposed, self.lam)

    def _effects(self):
        p, cell_subgroup = self.p, self.s[self.subject]
        self.mu = self._means(
            self.theta - self.beta[cell_subgroup], self.c, self.n_types, self.mu_prior
        )
        self.mu_prior = self._hyper(
            self.mu, self.mu_prior[1], p.effect_mean_centre, p.effect_mean_variance,
            p.effect_variance_shape, p.effect_variance_scale,
        )  # fmt: skip
        residual = self.theta - self.mu[self.c]
        self.beta[1:] = self._means(residual, cell_subgroup, self.n_subgroups, self.beta_prior)[1:]
        self.beta_prior = self._hyper(
            self.beta[1:], self.beta_prior[1], p.subgroup_mean_centre, p.subgroup_mean_variance,
            p.subgroup_variance_shape, p.subgroup_variance_scale,
        )  # fmt: skip
        squares = ((residual - self.beta[cell_subgroup]) ** 2).sum(axis=0)
        shape = p.variance_shape + len(residual) / 2
        self.sigma2 = (p.variance_scale + squares / 2) / self.rng.gamma(shape, 1, len(squares))

    def _means(self, values, labels, n_labels, prior):
        members = np.eye(n_labels)[labels].T
        precision = members.sum(axis=1)[:, None] / self.sigma2 + 1 / prior[1]
        mean = (members @ values / self.sigma2 + prior[0] / prior[1]) / precision
        return self.rng.normal(mean, precision**-0.5)

    def _hyper(self, values, variance, centre, spread, shape, scale):
        precision = values.size / variance + 1 / spread
        mean = self.rng.normal(
            (values.sum() / variance + centre / spread) / precision, precision**-0.5
        )
        return mean, (scale + ((values - mean) ** 2).sum() / 2) / self.rng.gamma(
            shape + values.size / 2
        )

    def _labels(self):
        means = self.beta[:, None] + self.mu
        fit = np.einsum("ig,lkg->ilk", self.theta / self.sigma2, means, optimize=True)
        joint = fit - (means**2 / self.sigma2).sum(axis=2) / 2 + self.log_pi
        by_subject = np.eye(len(self.s))[self.subject].T @ logsumexp(joint, axis=2) + self.log_phi
        self.s = np.argmax(by_subject + self.rng.gumbel(size=by_subject.shape), axis=1)
        by_cell = joint[np.arange(len(joint)), self.s[self.subject]]
        self.c = np.argmax(by_cell + self.rng.gumbel(size=by_cell.shape), axis=1)

    def _weights(self):
        p, rng, gamma = self.p, self.rng, self.p.composition_concentration
        sizes = np.bincount(self.s, minlength=self.n_subgroups)
        later = len(self.s) - np.cumsum(sizes)
        self.log_phi = np.log(_broken(rng.beta(1 + sizes, p.subgroup_concentration + later)[:-1]))

        def log_density(sticks):
            shape = gamma * _broken(sticks)
            dirichlet = (shape * self.log_pi - gammaln(shape)).sum()
            return (self.alpha - 1) * np.log1p(-sticks).sum() + dirichlet

        proposed = self.sticks + 0.05 * rng.standard_normal(len(self.sticks))
        if np.all((proposed > 0) & (proposed < 1)) and self._accept(
            log_density(proposed) - log_density(self.sticks)
        ):
            self.sticks = proposed
        rate = p.state_concentration_rate - np.log1p(-self.sticks).sum()
        self.alpha = rng.gamma(p.state_concentration_shape + self.n_types - 1) / rate
        shape = np.tile(gamma * _broken(self.sticks), (self.n_subgroups, 1))
        np.add.at(shape, (self.s[self.subject], self.c), 1)
        log_gamma = np.log(rng.gamma(shape + 1)) + np.log(rng.random(shape.shape)) / shape
        self.log_pi = log_gamma - logsumexp(log_gamma, axis=1, keepdims=True)


def _broken(sticks):
    return np.append(sticks, 1) * np.cumprod(np.append(1, 1 - sticks))
