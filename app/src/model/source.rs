//! What a kind of source can see, and the words for it. Everything after the adapters asks this,
//! and never which source it is.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sight {
    /// Each handler is seen to start and end, whether or not the firmware marks it. Otherwise an
    /// unseen one may be running at any time, and a dispatcher is known only by its tasks.
    pub(crate) every_handler: bool,
    /// Variables can be watched, the PC sampled, and what is logged can be numbers as well as text.
    pub(crate) values: bool,
    /// Every loss is reported. Otherwise only the sync audit can vouch that nothing went missing.
    pub(crate) every_loss: bool,
}

/// Something that a reader should know, and what to change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Remark {
    pub(crate) text: &'static str,
    pub(crate) advice: &'static str,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct SourceProfile {
    pub(crate) sees: Sight,
    pub(crate) name: &'static str,
    /// Why a user would choose it.
    pub(crate) strength: &'static str,
    /// Shown where it is in use. The usual source has none, and shows its baud rate.
    pub(crate) badge: Option<&'static str>,
    /// What one of its streams of log text is called.
    pub(crate) log_stream: &'static str,
    /// What to check when it has sent no event.
    pub(crate) advice_if_empty: &'static str,
    /// What its figures leave out, even when nothing is lost.
    pub(crate) caveat: Option<&'static str>,
    /// Why its events have no times, when they have none.
    pub(crate) if_untimed: Remark,
}
