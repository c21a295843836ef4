//! Where a request may go: which origins, and which addresses behind them.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    str::FromStr,
};

use http::Uri;
use ipnet::IpNet;
use sprag_types::Grants;

/// A scheme, a host and a port. In a grant, the host may be `*` or begin with `*.`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    is_https: bool,
    /// In lower case. An IPv6 address has its brackets, and its shortest spelling.
    host: String,
    port: u16,
}

impl Origin {
    /// The origin of a request, if its URL is of a kind that can be granted.
    pub(crate) fn of(uri: &Uri) -> Option<Self> {
        Self::read(uri).filter(|origin| !origin.host.contains('*'))
    }

    fn read(uri: &Uri) -> Option<Self> {
        let (authority, scheme) = (uri.authority()?, uri.scheme_str()?.to_lowercase());
        let is_https = matches!(&*scheme, "http" | "https").then(|| scheme == "https")?;
        // It leaves a user name, or a port that is not a number, without a match.
        let port = match authority.as_str().strip_prefix(authority.host())? {
            "" => Some(if is_https { 443 } else { 80 }),
            rest => rest.strip_prefix(':')?.parse().ok(),
        };
        let host = match authority.host().strip_prefix('[') {
            Some(address) => format!("[{}]", address.strip_suffix(']')?.parse::<Ipv6Addr>().ok()?),
            None => {
                let host = authority.host().to_lowercase();
                let name = host.strip_prefix("*.").unwrap_or(&host);
                let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
                (is_name || host == "*").then_some(host)?
            }
        };
        Some(Self { is_https, host, port: port? })
    }

    /// Whether all that `other` stands for is within this.
    pub fn covers(&self, other: &Self) -> bool {
        let is_under = self.host.strip_prefix('*').is_some_and(|domain| other.host.ends_with(domain));
        (self.is_https, self.port) == (other.is_https, other.port) && (is_under || self.host == other.host)
    }

    /// The address that it spells out, or that its name always has.
    fn address(&self) -> Option<IpAddr> {
        let spelt = self.host.trim_matches(['[', ']']).parse().ok();
        spelt.or_else(|| is_localhost(&self.host).then_some(Ipv4Addr::LOCALHOST.into()))
    }
}

impl FromStr for Origin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let uri = text.trim().parse::<Uri>().ok().filter(|uri| uri.path() == "/" && !text.contains(['?', '#']));
        uri.as_ref().and_then(Self::read).ok_or_else(|| {
            format!(
                "{text:?} is not an origin: write http:// or https://, a host and perhaps a port, with no path, as in \
                 https://*.example.com"
            )
        })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, usual) = if self.is_https { ("https", 443) } else { ("http", 80) };
        write!(f, "{scheme}://{}", self.host)?;
        if self.port == usual { Ok(()) } else { write!(f, ":{}", self.port) }
    }
}

/// A range of addresses, or a single one.
#[derive(Clone, Copy, Debug)]
pub struct Network(IpNet);

impl FromStr for Network {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
        range.map(Self).map_err(|_| format!("{text:?} is not a range of addresses, such as 10.0.0.0/8"))
    }
}

pub(super) struct Rules {
    origins: Vec<Origin>,
    networks: Vec<Network>,
}

impl Rules {
    /// What is malformed has been reported, and grants nothing.
    pub fn new(grants: &Grants) -> Self {
        Self {
            origins: grants.http.iter().filter_map(|origin| origin.parse().ok()).collect(),
            networks: grants.networks.iter().filter_map(|range| range.parse().ok()).collect(),
        }
    }

    /// Judges a request before any name is looked up.
    pub fn check(&self, to: &Origin) -> Result<(), String> {
        if !self.origins.iter().any(|granted| granted.covers(to)) {
            return Err(format!("{to} is not granted; to allow it, add it to the component's `http`"));
        }
        match to.address() {
            Some(address) if !self.origins.contains(to) && !self.reaches(address) => Err(not_public(&to.host, address)),
            _ => Ok(()),
        }
    }

    /// Judges an address that a name, which has passed [`Rules::check`], turns out to have.
    pub fn allows(&self, name: &str, address: IpAddr) -> bool {
        self.reaches(address) || (is_localhost(&name.to_lowercase()) && address.is_loopback())
    }

    fn reaches(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        is_public(address) || self.networks.iter().any(|Network(range)| range.contains(&address))
    }
}

pub(super) fn not_public(host: &str, address: IpAddr) -> String {
    format!("{host} is at {address}, which is not public; to allow it, add its range to the component's `networks`")
}

fn is_localhost(name: &str) -> bool {
    name == "localhost" || name.ends_with(".localhost")
}

fn is_public(address: IpAddr) -> bool {
    let inside = |high: u16, low: u16| is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into());
    match address {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            // Beside the private ranges: this host, carriers' NAT, protocols' own, test networks and multicast.
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 168, ..]
                | [192, 0, 0, _]
                | [198, 18 | 19, ..]
        ),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 lead to the IPv4 address that they hold, and Teredo hides one.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => inside(high, low),
            [0x2001, 0, ..] => false,
            [first, ..] => first >> 13 == 1,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(http: &[&str], networks: &[&str]) -> Rules {
        let owned = |all: &[&str]| all.iter().map(|it| it.to_string()).collect();
        Rules::new(&Grants { http: owned(http), networks: owned(networks), ..Grants::default() })
    }

    fn passes(rules: &Rules, url: &str) -> bool {
        url.parse().ok().and_then(|uri| Origin::of(&uri)).is_some_and(|to| rules.check(&to).is_ok())
    }

    #[test]
    fn a_grant_is_of_one_scheme_host_and_port() {
        let rules = rules(&["https://*.example.com", "HTTP://Shop.test:8081/", "http://[0::1]:9"], &[]);
        for url in
            ["https://a.example.com/x", "https://A.b.EXAMPLE.com:443", "http://shop.test:8081", "http://[::1]:9/"]
        {
            assert!(passes(&rules, url), "{url}");
        }
        for url in [
            "https://example.com",
            "https://badexample.com",
            "https://a.example.com.other.test",
            "http://a.example.com",
            "https://a.example.com:444",
            "https://a.example.com:99999",
            "https://a.example.com@other.test",
            "https://a.example.com:443@a.example.com",
            "https://*.example.com",
            "http://shop.test",
            "ftp://shop.test:8081",
        ] {
            assert!(!passes(&rules, url), "{url}");
        }
    }

    #[test]
    fn a_wildcard_or_a_name_reaches_only_public_addresses_and_listed_ranges() {
        let (open, inside) = (rules(&["http://*"], &[]), rules(&["http://*"], &["0.0.0.0/0", "::/0"]));
        let hidden = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.1.1 172.31.0.1 192.168.0.1 224.0.0.1 255.255.255.255 \
                      :: ::1 ::ffff:10.0.0.1 fd00::1 fe80::1 ff02::1 64:ff9b::a00:1 2002:7f00:1:: 2001::1";
        let public = "93.184.215.14 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:93.184.215.14 64:ff9b::5db8:d70e";
        for (addresses, is_public) in [(hidden, false), (public, true)] {
            for address in addresses.split(' ').map(|address| address.parse().unwrap()) {
                let url = format!("http://{}", std::net::SocketAddr::new(address, 80));
                assert_eq!((passes(&open, &url), open.allows("a.test", address)), (is_public, is_public), "{address}");
                assert!(passes(&inside, &url) && inside.allows("a.test", address), "{address}");
            }
        }
        assert!(!passes(&open, "http://localhost") && !passes(&open, "http://[fe80::1%25eth0]"));
        let office = rules(&["http://localhost:81", "http://*"], &["10.1.0.0/16"]);
        assert!(passes(&office, "http://localhost:81") && !passes(&office, "http://localhost"));
        let allows = |name, address: &str| office.allows(name, address.parse().unwrap());
        assert!(allows("erp", "10.1.9.9") && !allows("erp", "10.2.0.1") && !allows("localhost", "10.2.0.1"));
    }
}
