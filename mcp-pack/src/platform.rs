//! Where a program can run, as its own headers say.

use goblin::Object;
use goblin::elf::{Elf, header};
use goblin::mach::constants::cputype;
use goblin::mach::load_command::{CommandVariant, PLATFORM_MACOS};
use goblin::mach::{Mach, MachO};
use goblin::pe::header::{COFF_MACHINE_ARM64, COFF_MACHINE_X86_64};
use mcpfn_core::{Context, Result};

/// What manylinux lets a wheel expect of any system, as far as a version of glibc says all about it.
const COMMON_LIBRARIES: [&str; 10] = [
    "ld-linux",
    "ld-musl",
    "libc.",
    "libdl.",
    "libgcc_s.",
    "libm.",
    "libpthread.",
    "libresolv.",
    "librt.",
    "libutil.",
];
/// Rust needs this much, and so does pip on ARM.
const OLDEST_GLIBC: u32 = 17;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Platform {
    pub system: System,
    pub processor: Processor,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum System {
    /// It needs no C library.
    AnyLinux,
    Glibc {
        minor: u32,
    },
    Musl,
    MacOs {
        major: u32,
        minor: u32,
    },
    Windows,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Processor {
    X64,
    Arm64,
}

impl Platform {
    pub(crate) fn of(bytes: &[u8]) -> Result<Platform> {
        let known = |machine: u32, x64: u32, arm64: u32| match machine {
            _ if machine == x64 => Ok(Processor::X64),
            _ if machine == arm64 => Ok(Processor::Arm64),
            _ => Err(mcpfn_core::Error::msg(
                "it is for a processor other than x86-64 and 64-bit ARM",
            )),
        };
        let (system, processor) = match Object::parse(bytes) {
            Ok(Object::Elf(elf)) => (
                linux(&elf)?,
                known(
                    elf.header.e_machine.into(),
                    header::EM_X86_64.into(),
                    header::EM_AARCH64.into(),
                )?,
            ),
            Ok(Object::Mach(Mach::Binary(program))) => (
                mac_os(&program)?,
                known(program.header.cputype, cputype::CPU_TYPE_X86_64, cputype::CPU_TYPE_ARM64)?,
            ),
            Ok(Object::Mach(Mach::Fat(_))) => {
                bail!("it is a universal binary; give the program for each processor")
            }
            Ok(Object::PE(program)) => (
                System::Windows,
                known(
                    program.header.coff_header.machine.into(),
                    COFF_MACHINE_X86_64.into(),
                    COFF_MACHINE_ARM64.into(),
                )?,
            ),
            _ => bail!("it is not a whole program for Linux, macOS or Windows"),
        };
        Ok(Platform { system, processor })
    }

    /// Node's `process.platform` and `process.arch`.
    pub(crate) fn in_node(self) -> [&'static str; 2] {
        let os = match self.system {
            System::MacOs { .. } => "darwin",
            System::Windows => "win32",
            _ => "linux",
        };
        [os, if self.processor == Processor::X64 { "x64" } else { "arm64" }]
    }

    /// The C library that it needs, as npm names it.
    pub(crate) fn libc(self) -> Option<&'static str> {
        match self.system {
            System::Glibc { .. } => Some("glibc"),
            System::Musl => Some("musl"),
            _ => None,
        }
    }

    pub(crate) fn npm_name(self) -> String {
        Vec::from_iter(self.in_node().into_iter().chain(self.libc())).join("-")
    }

    pub(crate) fn wheel_tags(self) -> Vec<String> {
        let [linux, mac_os, windows] = match self.processor {
            Processor::X64 => ["x86_64", "x86_64", "amd64"],
            Processor::Arm64 => ["aarch64", "arm64", "arm64"],
        };
        let manylinux = |minor| format!("manylinux_2_{minor}_{linux}");
        match self.system {
            System::AnyLinux => vec![manylinux(OLDEST_GLIBC), format!("musllinux_1_1_{linux}")],
            System::Glibc { minor } => vec![manylinux(minor)],
            System::Musl => vec![format!("musllinux_1_2_{linux}")],
            System::MacOs { major: ..=10, minor } => vec![format!("macosx_10_{minor}_{mac_os}")],
            // From 11 on, pip knows only whole versions.
            System::MacOs { major, minor } => {
                vec![format!("macosx_{}_0_{mac_os}", major + minor.min(1))]
            }
            System::Windows => vec![format!("win_{windows}")],
        }
    }

    pub(crate) fn suffix(self) -> &'static str {
        if self.system == System::Windows { ".exe" } else { "" }
    }
}

fn refuse_any<'a>(mut libraries: impl Iterator<Item = &'a &'a str>) -> Result<()> {
    match libraries.next() {
        Some(library) => {
            bail!("it needs {library}, which its users may lack; link that statically")
        }
        None => Ok(()),
    }
}

fn linux(elf: &Elf) -> Result<System> {
    refuse_any(
        elf.libraries
            .iter()
            .filter(|name| !COMMON_LIBRARIES.iter().any(|start| name.starts_with(start))),
    )?;
    let is_linux = [header::ELFOSABI_NONE, header::ELFOSABI_LINUX]
        .contains(&elf.header.e_ident[header::EI_OSABI]);
    match elf.interpreter {
        None if is_linux && elf.libraries.is_empty() => return Ok(System::AnyLinux),
        Some(loader) if loader.starts_with("/lib/ld-musl") => return Ok(System::Musl),
        Some(loader) if loader.starts_with("/lib") && loader.contains("/ld-linux") => {}
        loader => bail!(
            "it is started by {}, which is not Linux's usual loader",
            loader.unwrap_or("nothing")
        ),
    }
    let mut minor = OLDEST_GLIBC;
    for library in elf.verneed.iter().flat_map(|section| section.iter()) {
        for version in library.iter().filter_map(|needed| elf.dynstrtab.get_at(needed.vna_name)) {
            let number = version
                .strip_prefix("GLIBC_2.")
                .and_then(|rest| rest.split('.').next()?.parse().ok());
            // Packed relocations have a mark of their own, which came with 2.36.
            minor = minor
                .max(number.or((version == "GLIBC_ABI_DT_RELR").then_some(36)).unwrap_or_default());
        }
    }
    Ok(System::Glibc { minor })
}

fn mac_os(program: &MachO) -> Result<System> {
    refuse_any(program.libs.iter().filter(|name| {
        !["self", "/usr/lib/", "/System/"].iter().any(|start| name.starts_with(start))
    }))?;
    let oldest = program.load_commands.iter().find_map(|load| match load.command {
        CommandVariant::BuildVersion(build) if build.platform == PLATFORM_MACOS => {
            Some(build.minos)
        }
        CommandVariant::VersionMinMacosx(oldest) => Some(oldest.version),
        _ => None,
    });
    let oldest = oldest.context("it does not name a version of macOS")?;
    Ok(System::MacOs { major: oldest >> 16, minor: oldest >> 8 & 0xff })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(words: &[u32]) -> Vec<u8> {
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    #[test]
    fn a_mac_programs_tag_is_never_older_than_it_needs() {
        let (x64, arm64) = (cputype::CPU_TYPE_X86_64, cputype::CPU_TYPE_ARM64);
        for (processor, command, tag) in [
            (x64, &[0x24, 16, 0x0a_0c00, 0][..], "macosx_10_12_x86_64"),
            (arm64, &[0x32, 24, 1, 0x0b_0000, 0, 0], "macosx_11_0_arm64"),
            (arm64, &[0x32, 24, 1, 0x0d_0300, 0, 0], "macosx_14_0_arm64"),
        ] {
            let program =
                words(&[&[0xfeed_facf, processor, 0, 2, 1, command[1], 0, 0], command].concat());
            assert_eq!(Platform::of(&program).unwrap().wheel_tags(), [tag]);
        }
    }

    #[test]
    fn a_static_program_is_for_any_linux_and_other_files_are_refused() {
        let elf = |machine: u32| {
            words(&[
                0x464c_457f,
                0x01_0102,
                0,
                0,
                machine << 16 | 2,
                1,
                0,
                0,
                0,
                0,
                0,
                0,
                0,
                0x38_0040,
                0x40_0000,
                0,
            ])
        };
        let platform = Platform::of(&elf(183)).unwrap();
        assert_eq!(platform.wheel_tags(), ["manylinux_2_17_aarch64", "musllinux_1_1_aarch64"]);
        assert_eq!(platform.npm_name(), "linux-arm64");
        for other in [&elf(243)[..], &elf(183)[..30], b"#!/bin/sh\necho hello there\n", b""] {
            assert!(Platform::of(other).is_err());
        }
    }
}
