//! What a server owes on a dedicated connection, from the requests and replies that pass.

use std::collections::{HashSet, VecDeque};

use crate::resp::{Nonsense, PUSH, Shape, tokens};
use crate::rules;

pub(super) struct Ledger {
    /// One for each unanswered request, oldest first.
    debts: VecDeque<Debt>,
    /// A subscriber's channels and patterns.
    subscriptions: Option<[HashSet<Vec<u8>>; 2]>,
}

#[derive(Clone, Copy)]
enum Debt {
    Replies(usize),
    /// A confirmation for each subscription of this kind, or one if there is none.
    EachOf(Kind),
    /// In RESP3 that is a lone string.
    Pong,
}

#[derive(Clone, Copy)]
enum Kind {
    Channel,
    Pattern,
}

/// What to do with a frame from the server.
#[derive(PartialEq, Eq)]
pub(super) enum Verdict {
    /// It settles the oldest request.
    Settles,
    Pass,
    Drop,
}

impl Ledger {
    pub(super) fn for_commands() -> Self {
        Self {
            debts: VecDeque::new(),
            subscriptions: None,
        }
    }

    pub(super) fn for_subscriptions() -> Self {
        Self {
            subscriptions: Some(Default::default()),
            ..Self::for_commands()
        }
    }

    pub(super) fn is_settled(&self) -> bool {
        self.debts.is_empty()
    }

    pub(super) fn is_subscriber(&self) -> bool {
        self.subscriptions.is_some()
    }

    /// Fails, with the reason, for a request whose replies it could not tell from the next one's.
    pub(super) fn note_request(&mut self, frame: &[u8]) -> Result<(), String> {
        let mut words = tokens(frame).filter_map(|token| match token {
            Shape::Scalar(word) => Some(word),
            _ => None,
        });
        let debt = if self.is_subscriber() {
            match (words.next(), words.count()) {
                (Some(b"UNSUBSCRIBE"), 0) => Debt::EachOf(Kind::Channel),
                (Some(b"PUNSUBSCRIBE"), 0) => Debt::EachOf(Kind::Pattern),
                (Some(b"PING"), _) => Debt::Pong,
                (_, arguments) => Debt::Replies(arguments),
            }
        } else {
            rules::check_dedicated(words)?;
            Debt::Replies(1)
        };
        self.debts.push_back(debt);
        Ok(())
    }

    pub(super) fn note_reply(&mut self, frame: &[u8]) -> Result<Verdict, Nonsense> {
        let unsolicited = || Nonsense::unsolicited(frame);
        let Some(subscriptions) = &mut self.subscriptions else {
            // The `redis` crate would take some pushes for replies.
            if frame.first() == Some(&PUSH) {
                return Ok(Verdict::Drop);
            }
            self.debts.pop_front().ok_or_else(unsolicited)?;
            return Ok(Verdict::Settles);
        };

        let mut tokens = tokens(frame);
        let is_aggregate = matches!(tokens.next(), Some(Shape::Aggregate(_)));
        let [event, name] = [tokens.next(), tokens.next()].map(|token| match token {
            Some(Shape::Scalar(word)) => word,
            _ => &[],
        });
        if matches!(event, b"message" | b"pmessage") {
            return Ok(Verdict::Pass);
        }
        let owed = match self.debts.pop_front().ok_or_else(unsolicited)? {
            Debt::Pong if event == b"pong" || !is_aggregate => return Ok(Verdict::Settles),
            Debt::Pong => return Err(unsolicited()),
            Debt::Replies(count) => count,
            Debt::EachOf(kind) => subscriptions[kind as usize].len(),
        };
        let [channels, patterns] = subscriptions;
        match event {
            b"subscribe" => _ = channels.insert(name.to_vec()),
            b"psubscribe" => _ = patterns.insert(name.to_vec()),
            b"unsubscribe" => _ = channels.remove(name),
            b"punsubscribe" => _ = patterns.remove(name),
            // An error stands for all of a request's confirmations.
            _ if matches!(frame, [b'-' | b'!', ..]) => return Ok(Verdict::Settles),
            _ => return Err(unsolicited()),
        }
        if owed <= 1 {
            return Ok(Verdict::Settles);
        }
        self.debts.push_front(Debt::Replies(owed - 1));
        Ok(Verdict::Pass)
    }
}
