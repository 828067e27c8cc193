//! The look of the window, and the pieces that it is drawn from: the theme, the focus, lists and
//! tables.
//!
//! It knows nothing of an open trace, or of messages.

pub(crate) mod focus;
pub(crate) mod long_list;
mod pieces;
mod table;
pub(crate) mod theme;

pub(crate) use self::long_list::{ListRow, LongList};
pub(crate) use self::pieces::{
    callout, dialog_title, fact, is_roomy, keycap, menu_button, paint_label, painted_label,
    painted_name, pill, primary_button, quiet_button, quoted, row, section, swatch, tab_title,
    title,
};
pub(crate) use self::table::TableRow;
pub(crate) use self::theme::{Palette, ROW_HEIGHT};
