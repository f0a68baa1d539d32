# yaml-language-server: $schema=../../schema/manifest.schema.json
#
# The root file: only it may hold settings, policies and allow.

settings:
  protect:
    # HorusBI lists your own staff among each tenant's users. They are never changed or removed.
    users: ["*@suaempresa.com.br"]

policies:
  - name: Representatives see only their own sales
    who: { groups: [Representantes] }
    table: Vendas
    require: { filter_on: [REPRESENTANTE], export: false }

  - name: Store staff stay out of finance and payroll
    who: { groups: ["Loja *"] }
    require: { no_desks: [Financeiro, RH] }
