name: outgate
description: Run a command whose only way out is an allowlist, and report what it tried to reach
branding: { icon: shield, color: gray-dark }

inputs:
  run:
    description: The commands to run in the sandbox, as a bash script
    required: true
  policy:
    description: The policy file. By default outgate.yaml in the working directory
  criteria:
    description: A criteria file. With one, the verdict decides whether the step passes
  flags:
    description: Further flags for `outgate run`, separated by white space
  working-directory:
    description: Where the commands run
    default: .
  artifact:
    description: The name of the artifact that keeps the HTML and JUnit files
    default: outgate

outputs:
  reports:
    description: The folder that holds report.md, report.html and, with criteria, junit.xml
    value: ${{ steps.run.outputs.reports }}

runs:
  using: composite
  steps:
    - name: Build outgate
      shell: bash
      run: node "$GITHUB_ACTION_PATH/scripts/bootstrap.mjs"
    - name: Run under outgate
      id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs travel as variables, so that none is ever read as part of this step's own script.
      env:
        INPUT_RUN: ${{ inputs.run }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_CRITERIA: ${{ inputs.criteria }}
        INPUT_FLAGS: ${{ inputs.flags }}
      run: bash "$GITHUB_ACTION_PATH/deploy/github/run.sh"
    - name: Keep the reports
      if: always() && steps.run.outputs.reports != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.run.outputs.reports }}
