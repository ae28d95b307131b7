//! Merges each run of statements on scalars into one, which is then one launch.

use crate::expr::Node;
use crate::step::script::{Action, Script, Statement};
use crate::step::words::{HALT, word_of};

/// The most statements that become one, which keeps it within the limits of an expression.
const LONGEST_RUN: usize = 32;

pub(super) fn merge(script: &mut Script) {
    let mut run = 0;
    for statement in std::mem::take(&mut script.statements) {
        // What follows a halt must be able to stay undone.
        let open = (script.statements.last_mut())
            .filter(|last| run < LONGEST_RUN && !last.writes_word(HALT));
        let (
            Some(Statement {
                action: Action::Scalars(earlier),
                ..
            }),
            Action::Scalars(later),
        ) = (open, &statement.action)
        else {
            script.statements.push(statement);
            run = 1;
            continue;
        };
        let stored = |node: &Node| {
            let word = node.as_load().and_then(word_of)?;
            earlier
                .iter()
                .find(|(leaf, ..)| word_of(leaf) == Some(word))
        };
        let values = Vec::from_iter(later.iter().map(|(_, value, _)| value.clone()));
        let values = Node::rebuilt(&values, |node| {
            stored(node).map_or(node, |(_, value, _)| value).clone()
        });
        earlier.retain(|(leaf, ..)| {
            later
                .iter()
                .all(|(other, ..)| word_of(leaf) != word_of(other))
        });
        earlier.extend(
            later
                .iter()
                .zip(values)
                .map(|((leaf, _, at), value)| (leaf.clone(), value, *at)),
        );
        run += 1;
    }
}
