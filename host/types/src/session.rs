use std::{any::Any, fmt, sync::Arc};

use parking_lot::Mutex;

/// What the calls inside one `session` step hand on to each other: a live component, or a connection.
///
/// They run one at a time. What is kept is dropped when the session ends or is lost.
///
/// ```
/// let session = sprag_types::Session::default();
/// session.keep(vec!["first page"]);
/// assert_eq!(session.take(), Some(vec!["first page"]));
/// assert_eq!(session.take::<Vec<&str>>(), None);
/// ```
#[derive(Clone, Default)]
pub struct Session(Arc<Mutex<Option<Box<dyn Any + Send>>>>);

impl Session {
    /// Takes out what an earlier call kept, if that is a `T`.
    pub fn take<T: Any>(&self) -> Option<T> {
        self.0.lock().take_if(|kept| kept.is::<T>())?.downcast().ok().map(|kept| *kept)
    }

    /// Keeps a value for the next call, in place of any other.
    pub fn keep<T: Any + Send>(&self, value: T) {
        *self.0.lock() = Some(Box::new(value));
    }

    #[doc(hidden)]
    pub fn is_empty(&self) -> bool {
        self.0.lock().is_none()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").finish_non_exhaustive()
    }
}
