//! The attached probes, and what each kind can do.

use std::time::Duration;

use probe_rs::probe::list::{Accessibility, Lister, ProbeListItem};
use swoscope_decoder::Hz;

use crate::Diagnosis;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ProbeKind {
    StLinkV2,
    StLinkV3,
    CmsisDap,
    JLink,
}

impl ProbeKind {
    /// By what its driver calls it. A CMSIS-DAP probe can have any name.
    pub(super) fn of(driver_name: &str) -> Self {
        let name = driver_name.to_lowercase().replace(['-', ' '], "");
        match (name.contains("stlink"), name.contains("v3")) {
            _ if name.contains("cmsisdap") => Self::CmsisDap,
            (true, true) => Self::StLinkV3,
            (true, false) => Self::StLinkV2,
            _ if name.contains("jlink") => Self::JLink,
            _ => Self::CmsisDap,
        }
    }

    /// The SWD speed that is tried first.
    pub(super) fn swd_speed(self) -> Hz {
        Hz(match self {
            Self::StLinkV2 => 4_600_000,
            Self::StLinkV3 => 8_000_000,
            Self::CmsisDap | Self::JLink => 4_000_000,
        })
    }

    /// An ST-LINK is asked for 4,096 bytes of SWO buffer, and uses half. The others say.
    pub(super) fn buffer_bytes(self) -> Option<usize> {
        matches!(self, Self::StLinkV2 | Self::StLinkV3).then_some(2048)
    }

    /// For a driver that reads one USB packet at a time, the size from which more may be waiting.
    pub(super) fn packet_bytes(self) -> Option<usize> {
        match self {
            Self::StLinkV2 | Self::StLinkV3 => None,
            Self::CmsisDap => Some(60),
            Self::JLink => Some(128),
        }
    }

    /// An ST-LINK answers at once and drops the bytes of a read that times out. CMSIS-DAP waits
    /// for a packet, and a J-Link goes on polling for as long as it is allowed to.
    pub(super) fn read_timeout(self) -> Duration {
        Duration::from_millis(match self {
            Self::StLinkV2 | Self::StLinkV3 => 200,
            Self::CmsisDap => 1,
            Self::JLink => 0,
        })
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
    fn a_kind_is_told_by_the_name_of_its_driver() {
        use ProbeKind::*;
        let names = ["ST-Link V2-1", "ST-Link V3", "J-Link V3", "CMSIS-DAP V2 { ST-Link clone }"];
        assert_eq!(names.map(ProbeKind::of), [StLinkV2, StLinkV3, JLink, CmsisDap]);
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
