//! R's argument matching: exact names, then unique prefixes, then positions.

use crate::syntax::Arg;

/// For each argument, the position of its formal. Errors carry R's message.
pub fn match_arguments<T>(formals: &[&str], args: &[Arg<T>]) -> Result<Vec<usize>, String> {
    let dots = formals.iter().position(|&formal| formal == "...");
    let before_dots = dots.unwrap_or(formals.len());
    let mut matched: Vec<Option<usize>> = vec![None; args.len()];
    let claim = |matched: &mut [Option<usize>], arg: usize, formal: usize| {
        if matched.contains(&Some(formal)) {
            return Err(format!(
                "formal argument \"{}\" matched by multiple actual arguments",
                formals[formal]
            ));
        }
        matched[arg] = Some(formal);
        Ok(())
    };
    let named = || args.iter().enumerate().filter_map(|(at, arg)| Some((at, arg.name.as_deref()?)));
    for (arg, name) in named() {
        if let Some(formal) = formals.iter().position(|&formal| formal == name && formal != "...") {
            claim(&mut matched, arg, formal)?;
        }
    }
    let exact = matched.clone();
    for (arg, name) in named().filter(|&(arg, _)| exact[arg].is_none()) {
        let mut candidates = (0..before_dots)
            .filter(|&at| formals[at].starts_with(name) && !exact.contains(&Some(at)));
        match (candidates.next(), candidates.next()) {
            (Some(formal), None) => claim(&mut matched, arg, formal)?,
            (Some(_), Some(_)) => {
                return Err(format!("argument {} matches multiple formal arguments", arg + 1));
            }
            _ => {}
        }
    }
    let free: Vec<_> = (0..before_dots).filter(|&at| !matched.contains(&Some(at))).collect();
    let mut free = free.into_iter();
    let place = |(formal, arg): (Option<usize>, &Arg<T>)| {
        let by_position = || if arg.name.is_none() { free.next() } else { None };
        formal.or_else(by_position).or(dots).ok_or_else(|| match &arg.name {
            Some(name) => format!("unused argument ({name})"),
            None => "unused argument".into(),
        })
    };
    matched.into_iter().zip(args).map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(formals: &str, names: &[&str]) -> Result<Vec<usize>, String> {
        let arg =
            |name: &&str| if name.is_empty() { Arg::positional(()) } else { Arg::named(name, ()) };
        match_arguments(
            &formals.split(' ').collect::<Vec<_>>(),
            &names.iter().map(arg).collect::<Vec<_>>(),
        )
    }

    #[test]
    fn names_come_before_positions() {
        assert_eq!(matches("x shape rate scale", &["rate", "", ""]), Ok(vec![2, 0, 1]));
        assert_eq!(matches("q lower.tail log.p", &["", "log", "lower"]), Ok(vec![0, 2, 1]));
    }

    #[test]
    fn an_exact_name_frees_its_prefix() {
        assert_eq!(matches("sd sdlog", &["sd", "s"]), Ok(vec![0, 1]));
        assert!(matches("shape scale", &["s"]).unwrap_err().contains("multiple formal"));
    }

    #[test]
    fn formals_after_dots_need_their_full_names() {
        assert_eq!(matches("... na.rm", &["", "na", "na.rm"]), Ok(vec![0, 0, 1]));
        assert!(matches("x", &["", ""]).unwrap_err().contains("unused"));
    }
}
