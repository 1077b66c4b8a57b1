//! The builder's settings for a server that a team shares: who may use what, in what shape, and the record of it.

use std::io::Write;
use std::sync::Arc;

use mcpfn_core::catalog::TransformDetails;
use mcpfn_core::login::Rule;
use mcpfn_core::setup::Audit;
use mcpfn_core::{ItemInfo, Transform};

use crate::builder::Builder;

impl Builder {
    /// Shows the items that `picks` is true of only to those whom one of these rules is about, such as
    /// `group:admin`. To anyone else they do not exist. The rules are those of `Auth::allow`.
    ///
    /// ```
    /// # let builder = mcpfn::Builder::new("notes", "1.0.0");
    /// let builder = builder.allow(|item| item.has_tag("admin"), ["group:admin"]);
    /// ```
    pub fn allow(
        mut self,
        picks: impl Fn(&ItemInfo) -> bool + Send + Sync + 'static,
        rules: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        match Rule::parse_all(rules) {
            Ok(rules) => {
                self.visible(move |item, caller| !picks(item) || Rule::any_allows(&rules, caller))
            }
            Err(why) => {
                self.plan.faults.push(why.to_string());
                self
            }
        }
    }

    /// Reshapes the tool that would be served as `name`. It may be imported, mounted, an upstream's or your
    /// own. Filters, visibility and middleware see it as it is afterwards. [`Transform`] has an example.
    ///
    /// The build fails if there is no such tool or argument. For an upstream's, that is known only later:
    /// see `Upstream::transform`.
    pub fn transform(
        mut self,
        name: impl Into<String>,
        change: impl FnOnce(Transform) -> Transform,
    ) -> Self {
        let earlier = self.plan.settings.transforms.entry(name.into()).or_default();
        *earlier = earlier.then(&change(Transform::default()));
        self
    }

    /// Writes one line of JSON to `sink` for each call, read and get, whether it was allowed or not.
    ///
    /// Before each call, the sink is given an empty write. If that fails, or an earlier line is still
    /// unwritten, the call does not run. `AuditFile`, with the `audit` feature, is a file that can be rotated.
    ///
    /// ```
    /// let builder = mcpfn::Builder::new("notes", "1.0.0").audit(std::io::stderr());
    /// ```
    pub fn audit(mut self, sink: impl Write + Send + 'static) -> Self {
        self.plan.settings.observers.push(Arc::new(Audit::new(Box::new(sink), false)));
        self
    }

    /// Like [`audit`](Builder::audit), with each call's arguments, which may hold users' secrets.
    pub fn audit_with_arguments(mut self, sink: impl Write + Send + 'static) -> Self {
        self.plan.settings.observers.push(Arc::new(Audit::new(Box::new(sink), true)));
        self
    }

    /// Serves Prometheus metrics at `/metrics`, and the state of each upstream at `/status`, once the server
    /// has started. `address` is a port on loopback, or `HOST:PORT`. Neither page asks for a token.
    ///
    /// ```
    /// let builder = mcpfn::Builder::new("notes", "1.0.0").metrics("9090");
    /// ```
    #[cfg(feature = "metrics")]
    pub fn metrics(mut self, address: impl Into<String>) -> Self {
        let calls = match mcpfn_metrics::Calls::new() {
            Ok(calls) => Arc::new(calls),
            Err(error) => {
                self.plan.faults.push(error.to_string());
                return self;
            }
        };
        self.plan.settings.observers.push(calls.clone());
        self.metrics = Some((calls, address.into()));
        self
    }
}
