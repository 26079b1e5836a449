//! Picks a portfolio: a few configs, of which one is near the best whatever the machine is like.
//!
//! The new machine may be like any known one, or halfway between any two. Each of those cases is a
//! scenario, and a config's loss in a scenario is its weighted log slowdown there. Only the fastest
//! pick will be used, so a portfolio's loss in a scenario is the lowest of its picks' losses.
//!
//! The method is greedy: each pick is the config that most lowers the sum of those losses. So the
//! first is an all-rounder, and each later one is good where the earlier ones are not.

/// The positions of at most `count` configs, in the order in which to measure them.
///
/// `log_slowdowns` has a row for each config and a column for each machine, and `weights` has a
/// weight for each machine. Of equally good configs, the earlier is picked first.
pub fn pick(log_slowdowns: &[&[f64]], weights: &[f64], count: usize) -> Vec<usize> {
    let losses_of = |row: &&[f64]| scenario_losses(row, weights);
    let losses: Vec<Vec<f64>> = log_slowdowns.iter().map(losses_of).collect();
    let totals: Vec<f64> = losses.iter().map(|row| row.iter().sum()).collect();
    let mut unpicked: Vec<usize> = (0..losses.len()).collect();
    unpicked.sort_by(|&a, &b| totals[a].total_cmp(&totals[b]));

    // When no config would improve a portfolio, the list goes on with a new one from the rest.
    let mut picks = Vec::new();
    while picks.len() < count && !unpicked.is_empty() {
        let portfolio = one_portfolio(&losses, &unpicked, count - picks.len());
        unpicked.retain(|config| !portfolio.contains(config));
        picks.extend(portfolio);
    }
    picks
}

/// One config's loss for each pair of machines, where a machine is also paired with itself.
fn scenario_losses(log_slowdowns: &[f64], weights: &[f64]) -> Vec<f64> {
    let mut losses = Vec::new();
    for first in 0..weights.len() {
        for second in 0..=first {
            let weight = weights[first] * weights[second];
            losses.push(weight * (log_slowdowns[first] + log_slowdowns[second]));
        }
    }
    losses
}

/// Starts with the first of `configs`, and adds others while they help, up to `limit` in all.
fn one_portfolio(losses: &[Vec<f64>], configs: &[usize], limit: usize) -> Vec<usize> {
    let all_rounder = configs[0];
    let mut picks = vec![all_rounder];
    let mut portfolio_losses = losses[all_rounder].clone();
    let mut useful = configs.to_vec();
    while picks.len() < limit {
        let Some(pick) = most_useful(&mut useful, losses, &portfolio_losses) else {
            break;
        };
        picks.push(pick);
        for (lowest, loss) in portfolio_losses.iter_mut().zip(&losses[pick]) {
            *lowest = lowest.min(*loss);
        }
    }
    picks
}

/// The first config that has the highest gain, if any has a gain.
///
/// It also removes from `useful` those that have none, since a gain can only shrink.
fn most_useful(
    useful: &mut Vec<usize>,
    losses: &[Vec<f64>],
    portfolio_losses: &[f64],
) -> Option<usize> {
    let mut best = None;
    let mut highest_gain = 0.0;
    useful.retain(|&config| {
        let gain = gain(portfolio_losses, &losses[config]);
        if gain > highest_gain {
            highest_gain = gain;
            best = Some(config);
        }
        gain > 0.0
    });
    best
}

/// By how much a config would lower the portfolio's losses, over all scenarios.
fn gain(portfolio_losses: &[f64], config_losses: &[f64]) -> f64 {
    let scenarios = portfolio_losses.iter().zip(config_losses);
    scenarios
        .map(|(portfolio, config)| (portfolio - config).max(0.0))
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The favourite of machine 0, a near twin of the all-rounder, the favourite of machine 1, and
    /// the all-rounder.
    const CONFIGS: [&[f64]; 4] = [&[0.0, 3.0], &[0.31, 0.31], &[2.0, 0.0], &[0.3, 0.3]];

    #[test]
    fn the_all_rounder_comes_first_and_its_near_twin_last() {
        assert_eq!(pick(&CONFIGS, &[1.0, 1.0], 9), [3, 2, 0, 1]);
    }

    #[test]
    fn a_machine_that_weighs_far_more_gets_its_favourite_first() {
        assert_eq!(pick(&CONFIGS, &[100.0, 1.0], 1), [0]);
    }
}
