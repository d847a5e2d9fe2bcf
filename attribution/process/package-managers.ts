// The programs that install packages, grouped by the command line that they share.

/** `ecosystems` are the catalogue's names for the registries that they use. */
const PACKAGE_MANAGERS = {
  pip: { programs: ['pip', 'pip3', '__pip-runner__'], ecosystems: ['PyPI'] },
  uv: { programs: ['uv', 'pipx', 'poetry', 'pdm', 'pipenv'], ecosystems: ['PyPI'] },
  uvx: { programs: ['uvx'], ecosystems: ['PyPI'] },
  npm: { programs: ['npm', 'pnpm', 'bun', 'yarn', 'yarnpkg'], ecosystems: ['npm'] },
  npx: { programs: ['npx', 'pnpx', 'bunx'], ecosystems: ['npm'] },
  cargo: { programs: ['cargo'], ecosystems: ['crates.io'] },
  go: { programs: ['go'], ecosystems: ['Go modules'] },
  gem: { programs: ['gem', 'bundle', 'bundler'], ecosystems: ['RubyGems'] },
  apt: { programs: ['apt', 'apt-get', 'aptitude'], ecosystems: ['Debian', 'Ubuntu'] },
  apk: { programs: ['apk'], ecosystems: ['Alpine'] },
  conda: { programs: ['conda', 'mamba', 'micromamba'], ecosystems: ['conda'] },
  mvn: { programs: ['mvn'], ecosystems: ['Maven'] },
} as const;

export type ManagerFamily = keyof typeof PACKAGE_MANAGERS;

const FAMILIES = Object.keys(PACKAGE_MANAGERS) as ManagerFamily[];
const BY_PROGRAM = new Map<string, { family: ManagerFamily; ecosystem: string }>(
  FAMILIES.flatMap((family) => {
    const { programs, ecosystems } = PACKAGE_MANAGERS[family];
    return programs.map((program) => [program, { family, ecosystem: ecosystems[0] }] as const);
  }),
);

export function packageManagerOf(program: string): { family: ManagerFamily; ecosystem: string } | undefined {
  return BY_PROGRAM.get(program);
}

/** All of them where the ecosystem is not known, since a private mirror may serve any. */
export function packageManagersFor(ecosystem: string | undefined): string[] {
  const fitting = Object.values(PACKAGE_MANAGERS).filter(({ ecosystems }) =>
    ecosystems.some((each) => each === ecosystem),
  );
  return fitting.length > 0 ? fitting.flatMap(({ programs }) => programs) : [...BY_PROGRAM.keys()];
}
