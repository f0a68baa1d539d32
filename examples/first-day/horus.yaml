# yaml-language-server: $schema=../../schema/manifest.schema.json
#
# One person for each assumption that only a look at the dashboards can settle.
# README.md says what each of them should see. Edit the first two blocks, and nothing else.

settings:
  protect:
    users: [suporte@suaempresa.com.br, consultor@suaempresa.com.br]   # your staff in this tenant

tenants:
  teste:                              # the key of your scratch tenant
    name: Teste do horus-sync         # its present name
    template: { line: Produto BI }    # used only if the tenant does not exist yet
    agent: dedicated
    extends: [checklist]
    params:
      domain: suaempresa.com.br       # a domain of yours, for the logins
      desk: Comercial
      table: Vendas                   # a loaded table that an app of that desk shows
      column: LOJA                    # a column of it, and three values that it has, in order
      a: "01"
      b: "02"
      c: "03"
      last_day: 2099-12-31            # write today's date

blueprints:
  checklist:
    groups:
      Checklist Mesa:
        desks: ["${desk}"]
      Checklist A e B:
        desks: ["${desk}"]
        tables: { "${table}": { filters: { "${column}": ["${a}", "${b}"] } } }
      Checklist B e C:
        tables: { "${table}": { filters: { "${column}": ["${b}", "${c}"] } } }
    users:
      desk-shows-all@${domain}:
        groups: [Checklist Mesa]
      filters-stored@${domain}:
        groups: [Checklist Mesa]
        tables: { "${table}": { filters: { "${column}": "${a}" } } }
      filters-anded@${domain}:
        groups: [Checklist A e B]
        tables: { "${table}": { filters: { "${column}": ["${b}", "${c}"] } } }
      filters-anded-groups@${domain}:
        groups: [Checklist A e B, Checklist B e C]
      datamart-filters-anded@${domain}:
        groups: [Checklist A e B]
      contradiction-empty@${domain}:
        groups: [Checklist Mesa]
        tables:
          "${table}": { filters: { "${column}": { all: [{ is_null: true }, { is_null: false }] } } }
      operators-applied@${domain}:
        groups: [Checklist Mesa]
        tables:
          "${table}": { filters: { "${column}": { between: ["${a}", "${c}"], not_in: ["${b}"], is_null: false } } }
      expiry-inclusive@${domain}:
        groups: [Checklist Mesa]
        tables: { "${table}": { filters: { "${column}": "${a}" }, expires: "${last_day}" } }
    # The API cannot delete a datamart, so this one stays in the tenant.
    datamarts:
      Checklist:
        tables: ["${table}"]
        owners: ["desk-shows-all@${domain}"]
        users:
          datamart-filters-anded@${domain}:
            "${table}": { filters: { "${column}": ["${b}", "${c}"] } }
