import { Command } from 'commander';

/** Commander's command, with examples at the end of its help. */
export class DroverCommand extends Command {
  override createCommand(name?: string): DroverCommand {
    return new DroverCommand(name);
  }

  /** Lists the subcommands under these headings, in this order. */
  groupCommands(groups: Record<string, string[]>): this {
    for (const [heading, names] of Object.entries(groups))
      for (const command of this.commands) if (names.includes(command.name())) command.helpGroup(heading);
    const order = Object.values(groups).flat();
    // Commander shows groups and commands in the order of this list.
    (this.commands as Command[]).sort((a, b) => order.indexOf(a.name()) - order.indexOf(b.name()));
    return this.commandsGroup('Help:').helpCommand(true);
  }

  /** Command lines, keyed by what they are for. */
  examples(commands: Record<string, string>): this {
    const entries = Object.entries(commands).map(([purpose, command]) => `  # ${purpose}\n  ${command}`);
    return this.addHelpText('after', `\nExamples:\n${entries.join('\n\n')}`);
  }
}
