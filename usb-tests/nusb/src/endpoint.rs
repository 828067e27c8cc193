//! Carries bulk transfers to a peripheral, on the thread that waits for them.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::time::Duration;
use std::{future, thread};

use crate::Interface;
use crate::bus::EndpointAddress;
use crate::transfer::{Buffer, Completion, Direction, TransferError};

pub struct Endpoint<Type, Way> {
    interface: Interface,
    address: EndpointAddress,
    submitted: VecDeque<Buffer>,
    kind: PhantomData<(Type, Way)>,
}

impl<Type, Way> Endpoint<Type, Way> {
    pub(crate) fn new(interface: Interface, address: EndpointAddress) -> Self {
        Self { interface, address, submitted: VecDeque::new(), kind: PhantomData }
    }

    pub fn max_packet_size(&self) -> usize {
        self.interface.attachment().description.packet_bytes
    }

    pub fn submit(&mut self, buffer: Buffer) {
        self.submitted.push_back(buffer);
    }

    pub fn cancel_all(&mut self) {
        self.submitted.clear();
    }

    pub fn wait_next_complete(&mut self, timeout: Duration) -> Option<Completion> {
        let buffer = self.submitted.pop_front()?;
        let completion = self.carry(buffer);
        if completion.is_none() {
            thread::sleep(timeout);
        }
        completion
    }

    pub async fn next_complete(&mut self) -> Completion {
        match self.wait_next_complete(Duration::ZERO) {
            Some(completion) => completion,
            None => future::pending().await,
        }
    }

    /// Gives `None` if the device has nothing to send.
    fn carry(&self, buffer: Buffer) -> Option<Completion> {
        let mut peripheral = self.interface.attachment().peripheral.lock();
        let Some(peripheral) = peripheral.as_mut() else {
            return Some(Completion::of(Err(TransferError::Disconnected)));
        };
        let carried = match Direction::of(self.address) {
            Direction::Out => peripheral.receive(self.address, &buffer).map(|()| buffer),
            Direction::In => Ok(peripheral.send(self.address, buffer.wanted_bytes)?.into()),
        };
        Some(Completion::of(carried))
    }
}
