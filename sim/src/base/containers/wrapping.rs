//! A table whose indices wrap round.
//!
//! The mask that wraps an index also keeps it in bounds, but the compiler does not see that through
//! a struct. The inner loops index such tables a dozen times for each warp instruction, and without
//! the checks they keep their state in the host's registers.
#![allow(unsafe_code)]

use std::ops::{Index, IndexMut};

/// A table of a power of two items, in which every index is taken modulo that.
#[derive(Clone, Debug)]
pub(crate) struct Wrapping<T> {
    items: Box<[T]>,
    /// One less than the length of `items`.
    mask: usize,
}

impl<T> Wrapping<T> {
    /// At least `len` copies of `item`.
    pub fn new(item: T, len: usize) -> Self
    where
        T: Clone,
    {
        let len = len.checked_next_power_of_two().expect("no table is that long");
        Self { items: vec![item; len].into(), mask: len - 1 }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.mask + 1
    }

    #[inline]
    pub fn as_slice(&self) -> &[T] {
        &self.items
    }

    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self.items
    }

    /// The table with its address and mask read once, for several uses in a row. The compiler would
    /// read them again after each store.
    #[inline]
    pub fn view(&mut self) -> View<'_, T> {
        View { items: &mut self.items, mask: self.mask }
    }

    /// Sets an item, and returns the one after it.
    #[inline(always)]
    pub fn set_and_next(&mut self, index: usize, item: T) -> &mut T {
        let mut view = self.view();
        *view.at(index) = item;
        view.into_item(index.wrapping_add(1))
    }

    /// Grows to at least `len` items. Those at the indices from `first` on keep their indices.
    #[cold]
    #[inline(never)]
    pub fn grow(&mut self, len: usize, first: usize, blank: T)
    where
        T: Clone,
    {
        let mut grown = Self::new(blank, len.max(self.len()));
        for index in (0..self.len()).map(|offset| first.wrapping_add(offset)) {
            grown[index] = self[index].clone();
        }
        *self = grown;
    }
}

/// See [`Wrapping::view`].
pub(crate) struct View<'a, T> {
    items: &'a mut [T],
    mask: usize,
}

impl<'a, T> View<'a, T> {
    #[inline]
    pub fn at(&mut self, index: usize) -> &mut T {
        View { items: self.items, mask: self.mask }.into_item(index)
    }

    #[inline]
    fn into_item(self, index: usize) -> &'a mut T {
        // SAFETY: both fields come from one table, whose mask is less than its length.
        unsafe { self.items.get_unchecked_mut(index & self.mask) }
    }
}

impl<T> Index<usize> for Wrapping<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        // SAFETY: `new` makes `mask` less than the length, and neither changes.
        unsafe { self.items.get_unchecked(index & self.mask) }
    }
}

impl<T> IndexMut<usize> for Wrapping<T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        // SAFETY: as for `index`.
        unsafe { self.items.get_unchecked_mut(index & self.mask) }
    }
}
