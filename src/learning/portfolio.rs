//! Picks configs so that, whichever known device the new one resembles, one of the first few is near its best.

/// Orders `count` of the candidates, given each one's log slowdown on each known device and the devices' weights.
///
/// Each pick most lowers the weighted sum, over the devices, of the lowest slowdown picked so far. A new device is
/// seldom just like a known one, so every pair's average counts as a device too. When nothing is left to gain, the
/// picks so far are set aside and a new round starts.
pub fn pick(slowdowns: &[&[f64]], weights: &[f64], count: usize) -> Vec<usize> {
    let pairs: Vec<(usize, usize)> = (0..weights.len())
        .flat_map(|a| (0..=a).map(move |b| (a, b)))
        .collect();
    let blend = |row: &&[f64]| {
        pairs
            .iter()
            .map(|&(a, b)| weights[a] * weights[b] * (row[a] + row[b]))
            .collect()
    };
    let losses: Vec<Vec<f64>> = slowdowns.iter().map(blend).collect();
    let totals: Vec<f64> = losses.iter().map(|row| row.iter().sum()).collect();
    let mut unpicked: Vec<usize> = (0..losses.len()).collect();
    unpicked.sort_by(|a, b| totals[*a].total_cmp(&totals[*b]));

    let mut picks = Vec::new();
    while picks.len() < count && !unpicked.is_empty() {
        let mut lowest = losses[unpicked[0]].clone();
        let mut useful = unpicked.clone();
        let mut next = Some(unpicked[0]);
        while let Some(pick) = next.filter(|_| picks.len() < count) {
            picks.push(pick);
            unpicked.retain(|candidate| *candidate != pick);
            lowest
                .iter_mut()
                .zip(&losses[pick])
                .for_each(|(lowest, loss)| *lowest = lowest.min(*loss));
            let mut most = 0.0;
            next = None;
            // Gains only shrink within a round, so a candidate with none is not looked at again.
            useful.retain(|&candidate| {
                let gain: f64 = lowest
                    .iter()
                    .zip(&losses[candidate])
                    .map(|(low, loss)| (low - loss).max(0.0))
                    .sum();
                if gain > most {
                    (most, next) = (gain, Some(candidate));
                }
                gain > 0.0
            });
        }
    }
    picks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_all_rounder_comes_first_and_its_near_twin_last() {
        let slowdowns: [&[f64]; 4] = [&[0.0, 3.0], &[0.31, 0.31], &[2.0, 0.0], &[0.3, 0.3]];
        assert_eq!(pick(&slowdowns, &[1.0, 1.0], 9), [3, 2, 0, 1]);
        assert_eq!(pick(&slowdowns, &[100.0, 1.0], 1), [0]);
    }
}
