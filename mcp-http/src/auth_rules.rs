//! The settings that say which callers may enter, and with what scopes.

use mcpfn_core::login::Rule;
use mcpfn_wire::syntax::is_scope;

use crate::auth::Auth;

impl Auth {
    /// Lets in only those whom one of these rules is about. A second call adds to the first.
    ///
    /// | Rule | It is about |
    /// |---|---|
    /// | `user:X` | The caller whose subject, or verified address, is X |
    /// | `group:X` | Those who have the group, role, organisation or team X |
    /// | `domain:X` | Those whose verified address is at X |
    /// | `scope:X` | Those whose token has the scope X |
    /// | `anyone` | All |
    ///
    /// ```
    /// # let auth = mcpfn::http::Auth::token("secret");
    /// let auth = auth.allow(["group:eng", "user:ada@example.com"]);
    /// ```
    pub fn allow(mut self, rules: impl IntoIterator<Item = impl AsRef<str>>) -> Auth {
        let rules = Vec::from_iter(rules.into_iter().filter_map(|rule| self.rule(rule.as_ref())));
        self.allowed.get_or_insert_default().extend(rules);
        self.before_or("allow")
    }

    /// Gives `scopes` to those whom `rule` is about. It lets nobody in who was not [allowed](Auth::allow).
    ///
    /// ```
    /// # let auth = mcpfn::http::Auth::token("secret");
    /// let auth = auth.grant("anyone", ["notes:read"]).grant("group:editors", ["notes:write"]);
    /// ```
    pub fn grant(
        mut self,
        rule: &str,
        scopes: impl IntoIterator<Item = impl Into<String>>,
    ) -> Auth {
        let scopes = Vec::from_iter(scopes.into_iter().map(Into::into));
        let is_faulty = !scopes.iter().all(|scope| is_scope(scope));
        let rule = self.rule(rule);
        self.granted.extend(rule.map(|rule| (rule, scopes)));
        self.faulty_if(
            is_faulty,
            "each scope of `Auth::grant` must be printable ASCII with no spaces or quotes",
        )
        .before_or("grant")
    }

    fn rule(&mut self, text: &str) -> Option<Rule> {
        text.parse()
            .map_err(|error: mcpfn_core::login::RuleError| {
                self.fault.get_or_insert(error.to_string())
            })
            .ok()
    }
}
