//! Gaussian elimination.

/// Each row ends with its right-hand side.
pub fn solve(mut rows: Vec<Vec<f64>>) -> Vec<f64> {
    let n = rows.len();
    for column in 0..n {
        let pivot =
            (column..n).max_by(|&a, &b| rows[a][column].abs().total_cmp(&rows[b][column].abs()));
        rows.swap(column, pivot.unwrap());
        let (above, below) = rows.split_at_mut(column + 1);
        for row in below.iter_mut().filter(|row| row[column] != 0.0) {
            let factor = row[column] / above[column][column];
            (column..=n).for_each(|k| row[k] -= factor * above[column][k]);
        }
    }
    let mut x = vec![0.0; n];
    for i in (0..n).rev() {
        x[i] = (rows[i][n] - (i + 1..n).map(|k| rows[i][k] * x[k]).sum::<f64>()) / rows[i][i];
    }
    x
}
