//! A future that marks each of its polls, and each time that it is woken.

use core::future::Future;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::pin::Pin;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};
use core::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

/// The type `!`, which stable Rust can only name by way of a function's output.
pub type Never = <fn() -> ! as Returns>::Output;

pub trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}

/// One function's marks.
pub trait Marks: 'static {
    /// Only a task can be ready.
    const IS_TASK: bool;
    fn ready();
    fn begin();
    fn end();
    fn slot() -> &'static VtableSlot;
}

/// The vtable of the executor's waker. The marking waker carries that waker's data, and finds its
/// vtable here, so it needs no allocation. Once set, it never changes.
pub struct VtableSlot(AtomicPtr<RawWakerVTable>);

impl VtableSlot {
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// Whether the slot holds `vtable`, after taking it if it was empty.
    fn claim(&self, vtable: &'static RawWakerVTable) -> bool {
        let vtable = ptr::from_ref(vtable).cast_mut();
        #[cfg(target_has_atomic = "ptr")]
        if self.0.load(Ordering::Acquire).is_null() {
            let _ = self.0.compare_exchange(
                ptr::null_mut(),
                vtable,
                Ordering::AcqRel,
                Ordering::Acquire,
            );
        }
        self.0.load(Ordering::Acquire) == vtable
    }
}

pub struct Polled<M, F> {
    future: F,
    marks: PhantomData<M>,
}

impl<M: Marks, F> Polled<M, F> {
    #[inline(always)]
    pub fn new<T>(future: F) -> Self
    where
        F: Future<Output = T>,
    {
        if M::IS_TASK {
            M::ready();
        }
        Self { future, marks: PhantomData }
    }
}

impl<M: Marks, F: Future> Future for Polled<M, F> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        M::begin();
        // SAFETY: the future is never moved out of `self`, which has no `Drop` of its own.
        let future = unsafe { self.map_unchecked_mut(|polled| &mut polled.future) };
        let executor = context.waker();
        // SAFETY: it is only used when the slot holds the vtable that goes with this data, and it
        // only borrows the executor's waker, since it is never dropped.
        let marking =
            ManuallyDrop::new(unsafe { Waker::new(executor.data(), &MarkingWaker::<M>::VTABLE) });
        let waker =
            if M::IS_TASK && M::slot().claim(executor.vtable()) { &marking } else { executor };
        let result = future.poll(&mut Context::from_waker(waker));
        M::end();
        result
    }
}

struct MarkingWaker<M>(PhantomData<M>);

impl<M: Marks> MarkingWaker<M> {
    const VTABLE: RawWakerVTable =
        RawWakerVTable::new(Self::clone, Self::wake, Self::wake_by_ref, Self::drop);

    /// # Safety
    /// `data` must come from a waker that `M`'s slot was claimed for.
    unsafe fn executor(data: *const ()) -> ManuallyDrop<Waker> {
        ManuallyDrop::new(unsafe { Waker::new(data, &*M::slot().0.load(Ordering::Acquire)) })
    }

    unsafe fn clone(data: *const ()) -> RawWaker {
        let original = unsafe { Self::executor(data) };
        let copy = ManuallyDrop::new(Waker::clone(&original));
        // An executor may clone into another kind of waker, which then goes unmarked.
        let is_same_kind = ptr::eq(copy.vtable(), original.vtable());
        RawWaker::new(copy.data(), if is_same_kind { &Self::VTABLE } else { copy.vtable() })
    }

    unsafe fn wake(data: *const ()) {
        M::ready();
        ManuallyDrop::into_inner(unsafe { Self::executor(data) }).wake();
    }

    unsafe fn wake_by_ref(data: *const ()) {
        M::ready();
        unsafe { Self::executor(data) }.wake_by_ref();
    }

    unsafe fn drop(data: *const ()) {
        drop(ManuallyDrop::into_inner(unsafe { Self::executor(data) }));
    }
}
