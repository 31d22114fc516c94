//! A relay on loopback that records what passes through it, and may change or delay it.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use socket2::Socket;

use crate::address::Address;

const READ_BYTES: usize = 64 * 1024;
/// How often bytes that wait look whether their delay is over, or has changed.
const DELAY_STEP: Duration = Duration::from_millis(1);

/// Which way bytes are going.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Towards the upstream address.
    Up,
    /// Back from it.
    Down,
}

/// What happens to a connection at one of its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    /// It ends in both directions, just before that byte.
    Cut,
    /// The bits of this mask are flipped.
    Flip(u8),
}

/// A damage, and how many bytes go that way before it.
type Plan = (Damage, usize);

type Change = Box<dyn FnOnce(&mut Vec<u8>) + Send>;

type Delay = Box<dyn Fn(usize) -> Duration + Send>;

struct State {
    upstream: Address,
    seen: [Vec<u8>; 2],
    next_change: [Option<Change>; 2],
    next_plan: [Option<Plan>; 2],
    has_damaged: bool,
    delay: Delay,
}

/// A running relay. It serves until the process ends.
pub struct Relay {
    address: Address,
    state: Arc<Mutex<State>>,
}

impl Relay {
    /// Listens on a free port, and gives each connection one of its own to `upstream`.
    pub fn start(upstream: &Address) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let relay = Self {
            address: Address::Tcp(listener.local_addr()?),
            state: Arc::new(Mutex::new(State {
                upstream: upstream.clone(),
                seen: Default::default(),
                next_change: Default::default(),
                next_plan: Default::default(),
                has_damaged: false,
                delay: Box::new(|_| Duration::ZERO),
            })),
        };
        let state = Arc::clone(&relay.state);
        thread::spawn(move || {
            for (number, near) in listener.incoming().flatten().enumerate() {
                let upstream = lock(&state).upstream.clone();
                // The connection is dropped, which is what its client should see.
                let _ = join(near.into(), &upstream, number, &state);
            }
        });
        Ok(relay)
    }

    /// Where it listens.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Sends new connections elsewhere. Those that are open stay where they are.
    pub fn redirect(&self, upstream: &Address) {
        lock(&self.state).upstream = upstream.clone();
    }

    /// All bytes that have arrived for one direction, before any change.
    pub fn seen(&self, direction: Direction) -> Vec<u8> {
        lock(&self.state).seen[direction as usize].clone()
    }

    /// Changes the next bytes that go one way, on whichever connection.
    pub fn change_next(
        &self,
        direction: Direction,
        change: impl FnOnce(&mut Vec<u8>) + Send + 'static,
    ) {
        lock(&self.state).next_change[direction as usize] = Some(Box::new(change));
    }

    /// Damages the next new connection, at the byte with this offset in one direction.
    pub fn damage_next_connection(&self, direction: Direction, offset: usize, damage: Damage) {
        let mut state = lock(&self.state);
        (state.next_plan[direction as usize], state.has_damaged) = (Some((damage, offset)), false);
    }

    /// Keeps each read from upstream waiting, those that wait already included. `delay` gives the
    /// time from the number of the connection, counted from zero.
    pub fn delay_down(&self, delay: impl Fn(usize) -> Duration + Send + 'static) {
        lock(&self.state).delay = Box::new(delay);
    }

    /// Passes nothing more from upstream, until [`Self::release`].
    pub fn hold_back(&self) {
        self.delay_down(|_| Duration::MAX);
    }

    /// Ends every delay.
    pub fn release(&self) {
        self.delay_down(|_| Duration::ZERO);
    }

    /// Whether the damaged byte has come.
    pub fn has_damaged(&self) -> bool {
        lock(&self.state).has_damaged
    }
}

fn join(near: Socket, upstream: &Address, number: usize, state: &Arc<Mutex<State>>) -> Result<()> {
    let far = upstream.connect()?;
    near.set_tcp_nodelay(true)?;
    far.set_read_timeout(None)?;
    let ends = [
        (near.try_clone()?, far.try_clone()?, Direction::Up),
        (far, near, Direction::Down),
    ];
    for (from, to, direction) in ends {
        let (plan, state) = (
            lock(state).next_plan[direction as usize].take(),
            Arc::clone(state),
        );
        thread::spawn(move || copy(&from, &to, (direction, number), plan, &state));
    }
    Ok(())
}

fn copy(
    mut from: &Socket,
    mut to: &Socket,
    (direction, number): (Direction, usize),
    plan: Option<Plan>,
    state: &Mutex<State>,
) {
    let (mut buffer, mut passed) = (vec![0; READ_BYTES], 0);
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        let arrival = Instant::now();
        while direction == Direction::Down && arrival.elapsed() < (lock(state).delay)(number) {
            thread::sleep(DELAY_STEP);
        }
        let mut bytes = buffer[..count].to_vec();
        let mut state = lock(state);
        state.seen[direction as usize].extend(&bytes);
        if let Some(change) = state.next_change[direction as usize].take() {
            change(&mut bytes);
        }
        let due = plan.filter(|(_, offset)| (passed..passed + bytes.len()).contains(offset));
        state.has_damaged |= due.is_some();
        drop(state);
        match due {
            Some((Damage::Cut, offset)) => {
                let _ = to.write_all(&bytes[..offset - passed]);
                let _ = from.shutdown(Shutdown::Write);
                break;
            }
            Some((Damage::Flip(mask), offset)) => bytes[offset - passed] ^= mask,
            None => {}
        }
        passed += bytes.len();
        if to.write_all(&bytes).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Write);
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}
