//! The attached probes, and what each kind can do.

use probe_rs::probe::list::{Accessibility, Lister, ProbeListItem};

use crate::{Baud, Diagnosis};

/// An attached probe.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProbeInfo {
    /// What it calls itself.
    pub name: String,
    /// `VID:PID:SERIAL`, which picks it out.
    pub selector: String,
    /// Whether this user may open it.
    pub accessible: bool,
}

/// What a kind of probe can take from the SWO pin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ProbeLimits {
    pub(super) fastest: Baud,
    /// The buffer that it drops bytes from silently when that is full.
    pub(super) buffer_bytes: Option<usize>,
}

impl ProbeLimits {
    pub(super) fn of(probe_name: &str) -> Self {
        let name = probe_name.to_lowercase().replace(['-', ' '], "");
        let is_st_link = name.contains("stlink");
        // CMSIS-DAP probes and J-Links differ by model, and probe-rs does not pass on what they
        // answer. This rate is one that a UART on any usual crystal can make.
        let fastest = Baud(if is_st_link && name.contains("v3") { 24_000_000 } else { 2_000_000 });
        Self { fastest, buffer_bytes: is_st_link.then_some(4096) }
    }
}

fn selector(item: &ProbeListItem) -> String {
    let serial =
        item.info.serial_number.as_ref().map(|serial| format!(":{serial}")).unwrap_or_default();
    format!("{:04x}:{:04x}{serial}", item.info.vendor_id, item.info.product_id)
}

/// The probes that can receive SWO, ST-LINKs first.
pub(super) fn attached() -> Vec<ProbeListItem> {
    let rank = |item: &ProbeListItem| {
        let kind = item.info.probe_type().to_lowercase();
        ["st-link", "cmsis-dap", "j-link"].iter().position(|known| kind.contains(known))
    };
    let mut items = Lister::new().list_all_with_access();
    items.retain(|item| rank(item).is_some());
    items.sort_by_key(rank);
    items
}

fn describe(item: &ProbeListItem) -> ProbeInfo {
    let accessible = item.accessibility == Accessibility::Accessible;
    ProbeInfo { name: item.info.identifier.clone(), selector: selector(item), accessible }
}

/// The attached probes that can receive SWO, ST-LINKs first.
pub fn probes() -> Vec<ProbeInfo> {
    attached().iter().map(describe).collect()
}

pub(super) fn choose(wanted: Option<&str>) -> Result<ProbeListItem, Diagnosis> {
    let mut items = attached();
    let index = pick(&items.iter().map(describe).collect::<Vec<_>>(), wanted)?;
    Ok(items.swap_remove(index))
}

fn pick(probes: &[ProbeInfo], wanted: Option<&str>) -> Result<usize, Diagnosis> {
    let matches = |&index: &usize| {
        let selector = probes[index].selector.to_lowercase();
        let wanted = wanted.map(str::to_lowercase);
        wanted.is_none_or(|w| {
            selector == w
                || selector.starts_with(&format!("{w}:"))
                || selector.ends_with(&format!(":{w}"))
        })
    };
    match (&(0..probes.len()).filter(matches).collect::<Vec<_>>()[..], wanted) {
        (&[index], _) if probes[index].accessible => Ok(index),
        ([_], _) => Err(Diagnosis::NoPermission),
        ([], Some(selector)) if !probes.is_empty() => {
            Err(Diagnosis::NoSuchProbe { selector: selector.into() })
        }
        ([], _) => Err(Diagnosis::NoProbe),
        (several, _) => Err(Diagnosis::SeveralProbes {
            selectors: several.iter().map(|&i| probes[i].selector.clone()).collect(),
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probe_is_picked_only_when_there_is_no_doubt() {
        let probe = |selector: &str, accessible| ProbeInfo {
            name: String::new(),
            selector: selector.into(),
            accessible,
        };
        let probes = [probe("0483:374b:AA01", true), probe("1366:0105:77", false)];
        assert_eq!(pick(&[], None), Err(Diagnosis::NoProbe));
        assert_eq!(pick(&probes[..1], None), Ok(0));
        assert!(matches!(pick(&probes, None), Err(Diagnosis::SeveralProbes { .. })));
        for wanted in ["0483:374B", "aa01", "0483:374b:AA01"] {
            assert_eq!(pick(&probes, Some(wanted)), Ok(0));
        }
        assert!(matches!(pick(&probes, Some("048")), Err(Diagnosis::NoSuchProbe { .. })));
        assert_eq!(pick(&probes, Some("77")), Err(Diagnosis::NoPermission));
    }

    #[test]
    fn each_kind_has_its_speed() {
        let fastest = |name| ProbeLimits::of(name).fastest.0;
        assert_eq!(
            ["ST-Link V2-1", "ST-Link V3", "J-Link V3"].map(fastest),
            [2_000_000, 24_000_000, 2_000_000]
        );
    }

    #[test]
    fn probe_rs_names_its_drivers_as_the_list_expects() {
        use probe_rs::probe::{
            cmsisdap::CmsisDapFactory, jlink::JLinkFactory, stlink::StLinkFactory,
        };
        let names =
            [StLinkFactory.to_string(), CmsisDapFactory.to_string(), JLinkFactory.to_string()];
        assert_eq!(names.map(|name| name.to_lowercase()), ["st-link", "cmsis-dap", "j-link"]);
    }
}
